/** Every job, filtered and acted on in bulk; and the drafts that wait. */

import { forEachOf, Selection } from "../../components/bulk.js";
import { catalog } from "../../components/catalog.js";
import { action, field, h } from "../../components/dom.js";
import { sentenceCase } from "../../components/format.js";
import { CANCEL, DISMISS, RETRY } from "../../components/jobs/actions.js";
import { DETAILS } from "../../components/jobs/details.js";
import { STATE_LEVELS } from "../../components/jobs/job.js";
import { clearedWork, jobList, newestJobs, recentWork } from "../../components/jobs/list.js";
import { pauseControls } from "../../components/jobs/pause.js";
import { pausedAutomation } from "../../components/jobs/paused-automation.js";
import { reviewQueue } from "../../components/review/queue.js";
import { link } from "../address.js";
import { chatFilter, filter, heading } from "../parts.js";

/** @import {Job} from "../../components/jobs/job.js" */

const CLEARED = "cleared";

/** @type {import("../shell.js").Page} */
export function jobsPage(host, { chat, state, kind }) {
  const selection = new Selection();
  /** @type {Job[]} */
  let shown = [];
  const inBulk = [RETRY, CANCEL, DISMISS].map(({ label, offered, run }) =>
    action(host, `${label} selected`, () => {
      const chosen = shown.filter((job) => selection.has(job.id) && offered(job));
      if (chosen.length === 0)
        throw new Error(`Tick the jobs to ${label.toLowerCase()} first. Each must offer “${label}”.`);
      // Dismissing a job takes its parts along, so they go first; the rest go in the order they were made.
      return forEachOf(host, run === DISMISS.run ? chosen : chosen.toReversed(), (job) => run(host, job));
    }),
  );
  const toolbar = h(
    "div",
    { class: "lw-row", hidden: true },
    h("div", { class: "lw-grow lw-unbroken" }, field("Select all", selection.all)),
    inBulk,
  );
  const searching = Boolean(state || kind);
  const list = jobList(host, {
    selection,
    more: [DETAILS],
    load(wanted) {
      if (state === CLEARED) return clearedWork(host.client, chat, wanted, kind);
      return searching ? newestJobs(host.client, { chat, state, kind }, wanted) : recentWork(host.client, chat, wanted);
    },
    advice: () =>
      searching || chat
        ? ["No job matches. ", link("Show all jobs", "jobs")]
        : ["No jobs yet. Create a memory in SillyTavern, or ", link("catch up on a chat file", "catch-up"), "."],
    onShown(jobs) {
      shown = jobs;
      toolbar.hidden = jobs.length === 0 || state === CLEARED;
    },
  });
  const states = Object.keys(STATE_LEVELS).map((name) => [name, sentenceCase(name)]);
  const labels = Object.entries(catalog().kinds).map(([name, { label }]) => [name, label]);
  const kinds = filter("Kind", "kind", [["", "Any kind"], ...labels]);
  const pause = pauseControls(host);
  return [
    heading(
      "Jobs",
      chatFilter(host),
      filter("State", "state", [["", "Any state"], ...states, [CLEARED, "Cleared"]]),
      kinds,
      pause.toggle,
    ),
    pause.notice,
    pausedAutomation(host),
    toolbar,
    list.element,
  ];
}

/** @type {import("../shell.js").Page} */
export function reviewsPage(host, { chat }) {
  return [heading("Reviews", chatFilter(host)), reviewQueue(host, { chat })];
}

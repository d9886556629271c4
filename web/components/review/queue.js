/** Every draft that waits, to be read through and approved together. */

import { forEachOf, Selection } from "../bulk.js";
import { path } from "../client.js";
import { openDialog } from "../dialog.js";
import { action, button, empty, field, h, problem } from "../dom.js";
import { count, formatTime, joinWithDots } from "../format.js";
import { jobFeed } from "../jobs/feed.js";
import { jobTitle } from "../jobs/job.js";
import { live } from "../live.js";
import { openReview } from "./dialog.js";
import { entriesIn } from "./form.js";

/**
 * @import {Host} from "../host.js"
 * @import {Job} from "../jobs/job.js"
 */

/**
 * @param {Host} host
 * @param {{chat?: string | null}} [options]
 */
export function reviewQueue(host, { chat } = {}) {
  const selection = new Selection();
  const selectAll = field("Select all", selection.all);
  /** @type {Job[]} Oldest first, which is the order that they can be saved in. */
  let waiting = [];

  function chosen() {
    const ids = waiting.map((job) => job.id).filter((id) => selection.has(id));
    if (ids.length === 0) throw new Error("Tick some drafts first.");
    return ids;
  }

  async function approve() {
    const { conflicts } = await host.client.post("/reviews/approve", { jobs: chosen() });
    host.changed();
    if (conflicts.length) throw new Error(`${count(conflicts.length, "draft")} could not be saved. Each says why.`);
  }

  function reject() {
    return forEachOf(host, chosen(), (id) => host.client.post(path`/jobs/${id}/review`, { decision: "reject" }));
  }

  const toolbar = h(
    "div",
    { class: "lw-row", hidden: true },
    h("div", { class: "lw-grow lw-unbroken" }, selectAll),
    action(host, "Reject selected", reject, { class: "lw-danger" }),
    action(host, "Approve selected", approve, { class: "lw-primary" }),
  );

  /** @type {Map<string, HTMLElement>} By the job as JSON, so that a card stays put while other jobs change. */
  let cards = new Map();
  const list = live(jobFeed(host), async () => {
    waiting = (await host.client.all("/jobs", { state: "needs_review", chat })).reverse();
    cards = new Map(
      waiting.map((job) => [JSON.stringify(job), cards.get(JSON.stringify(job)) ?? card(host, job, selection)]),
    );
    selection.keepOnly(waiting);
    toolbar.hidden = waiting.length === 0;
    if (waiting.length > 0) return [...cards.values()];
    return empty(
      "Nothing waits for review. Regenerations, compactions and Topical Clips come here before they are saved, and so does any job that you ask to review.",
    );
  });
  return h("div", { class: "lw-stack" }, toolbar, list);
}

/**
 * @param {Host} host
 * @param {{chat?: string | null}} [options]
 */
export function openReviewQueue(host, options) {
  return openDialog({ title: "Drafts to review", wide: true, body: reviewQueue(host, options) });
}

/**
 * @param {Host} host
 * @param {Job} job
 * @param {Selection} selection
 */
function card(host, job, selection) {
  return h(
    "article",
    { class: "lw-card lw-stack", "aria-label": jobTitle(job) },
    h(
      "div",
      { class: "lw-row" },
      selection.box(job.id, jobTitle(job)),
      h("strong", { class: "lw-grow" }, jobTitle(job)),
      button("Review", () => openReview(host, job), { "data-key": `review ${job.id}` }),
    ),
    h("div", { class: "lw-muted" }, joinWithDots(job.chat, formatTime(job.created_at))),
    job.error && problem(job.error, "warning"),
    entriesIn(job.draft ?? {}).map(({ title, content }) => [
      title && h("h4", { dir: "auto" }, title),
      h("p", { class: "lw-text", dir: "auto" }, content),
    ]),
    job.draft?.private?.length > 0 &&
      h("div", { class: "lw-muted" }, `${count(job.draft?.private.length, "secret")} not shown.`),
  );
}

/** Everything about one job: its attempts, each prompt with its raw reply, and its parts. */

import { path } from "../client.js";
import { openDialog } from "../dialog.js";
import { action, field, h, problem, select, withChoices } from "../dom.js";
import { count, duration, formatTime, joinWithDots } from "../format.js";
import { anyOf } from "../host.js";
import { live } from "../live.js";
import { behindSpoilerGuard, callsGuard } from "../living/spoilers.js";
import { jobFeed } from "./feed.js";
import { costText, isStopped, jobTitle, stageName } from "./job.js";
import { jobList, newestJobs } from "./list.js";
import { statePill } from "./row.js";

/**
 * @import {Host} from "../host.js"
 * @import {JobAction} from "./actions.js"
 * @import {Job, Spent} from "./job.js"
 */

/** @type {JobAction} */
export const DETAILS = {
  label: "Details",
  title: "Attempts, prompts and raw replies",
  style: "lw-quiet",
  offered: () => true,
  run: async (host, job) => openJobDetails(host, job),
};

/**
 * @param {Host} host
 * @param {Job} job
 */
function openJobDetails(host, job) {
  const { client } = host;
  /** @type {HTMLElement[]} Calls never change, so each is drawn once and stays open while the job goes on. */
  const drawnCalls = [];
  const guard = callsGuard(host, job);
  const record = live(anyOf(jobFeed(host), guard), async () => {
    const [events, calls] = await Promise.all([
      client.all(path`/jobs/${job.id}/history`),
      guard.lifted() ? client.all(path`/jobs/${job.id}/calls`) : [],
    ]);
    drawnCalls.push(...calls.slice(drawnCalls.length).map(callView));
    return [
      h("h3", null, "Timeline"),
      h("ol", { class: "lw-list lw-timeline" }, events.map(eventView)),
      guard.view(),
      calls.length > 0 && [h("h3", null, "Model calls"), drawnCalls],
    ];
  });
  const partsTitle = h("h3", { hidden: true }, "Parts");
  const parts = jobList(host, {
    more: [DETAILS],
    load: (wanted) => partsOf(host, job, wanted),
    onShown: (jobs) => partsTitle.toggleAttribute("hidden", jobs.length === 0),
  });
  const about = joinWithDots(job.chat, job.profile && `profile ${job.profile}`, `job ${job.id}`);
  const dialog = openDialog({
    title: jobTitle(job),
    wide: true,
    body: [
      h("p", { class: "lw-muted" }, about),
      isStopped(job) && retryElsewhere(host, job, () => dialog.close()),
      record,
      partsTitle,
      parts.element,
    ],
  });
}

/**
 * Parts that need the user come first, since a long catch-up has hundreds that do not.
 * @param {Host} host
 * @param {Job} job
 * @param {number} wanted
 */
async function partsOf({ client }, { id: parent }, wanted) {
  const groups = [
    ["failed", "needs_review"],
    ["running", "completed"],
    ["queued", "blocked", "canceled"],
  ];
  const found = await Promise.all(groups.map((state) => newestJobs(client, { parent, state }, wanted)));
  return found.flat().slice(0, wanted);
}

/**
 * @param {Host} host
 * @param {Job} job
 * @param {() => void} done
 */
function retryElsewhere(host, job, done) {
  const profile = select([], { "data-key": "profile" });
  return live(host, async () => {
    const others = (await host.client.all("/profiles")).filter(({ name }) => name !== job.profile);
    withChoices(
      profile,
      others.map(({ name }) => [name, name]),
    );
    async function retry() {
      await host.client.post(path`/jobs/${job.id}/retry`, { profile: profile.value });
      done();
      host.changed();
    }
    const controls = [field("Another profile", profile), action(host, "Retry with it", retry)];
    return others.length > 0 && h("div", { class: "lw-row lw-controls" }, controls);
  });
}

/** @param {Record<string, any>} event */
function eventView({ at, state, stage, attempt, worker, error }) {
  const facts = joinWithDots(formatTime(at, "medium"), attempt > 0 && `attempt ${attempt}`, stageName(stage), worker);
  return h(
    "li",
    null,
    h("div", { class: "lw-row" }, statePill(state), h("span", { class: "lw-muted lw-grow" }, facts)),
    error && problem(error),
  );
}

/** @param {Record<string, any>} call */
const holdsSecrets = ({ prompt, reply }) =>
  /^<secrets>$/m.test(prompt ?? "") || /private\\?["']?\s*:\s*(\[\s*[^\s\]]|[{"])/i.test(reply ?? "");

/** @param {Record<string, any> & Spent} call */
function callView(call) {
  const tokens = `${count(call.prompt_tokens, "token")} in, ${call.completion_tokens.toLocaleString()} out`;
  const standIn = call.fallback_for && `${call.profile} as the fallback for ${call.fallback_for}`;
  const paid = joinWithDots(duration(call.seconds), tokens, costText(call));
  const source = call.profile
    ? joinWithDots(call.model, standIn, call.reused_from ? "reused from an earlier job, at no cost" : paid)
    : "written by you";
  /** @type {(label: string, text: string | null) => HTMLElement | null} */
  const fold = (label, text) =>
    text === null
      ? null
      : h("details", null, h("summary", null, label), h("pre", { class: "lw-raw", tabindex: 0 }, text));
  const texts = () => [fold("Prompt", call.prompt), fold("Raw reply", call.reply)];
  return h(
    "div",
    { class: "lw-card lw-stack" },
    h("div", { class: "lw-muted" }, joinWithDots(`Attempt ${call.attempt}`, call.step, source)),
    call.error && problem(call.error),
    call.pruned && h("div", null, "The prompt and reply are old, and no longer kept."),
    holdsSecrets(call) ? behindSpoilerGuard("This call holds secrets.", texts) : texts(),
  );
}

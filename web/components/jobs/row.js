/** One job in a list. It changes in place, so that a button never vanishes under a finger or loses the focus. */

import { action, arrange, fill, h, problem } from "../dom.js";
import { count, duration, formatTime, joinWithDots, sentenceCase } from "../format.js";
import { JOB_ACTIONS, UNDO } from "./actions.js";
import { jobFeed } from "./feed.js";
import { costText, jobTitle, outcome, STATE_LEVELS, shownState, timing } from "./job.js";

/**
 * @import {Host} from "../host.js"
 * @import {Child} from "../dom.js"
 * @import {JobAction} from "./actions.js"
 * @import {Job, State} from "./job.js"
 */

/** @param {State} state */
export function statePill(state) {
  const level = STATE_LEVELS[state];
  return h("span", { class: ["lw-pill", level && `lw-${level}`] }, sentenceCase(state));
}

/**
 * @param {Host} host
 * @param {Job} job
 * @param {{lead?: Child, more?: JobAction[], profile?: () => string | null}} [options] `lead` goes before the title,
 *   `more` adds buttons, and `profile` is what a stopped job goes on with.
 */
export function jobRow(host, job, { lead, more = [], profile } = {}) {
  const heading = h("div", { class: "lw-row lw-grow" });
  const facts = h("div", { class: "lw-muted" });
  const body = h("div", { class: "lw-job-body" });
  const buttons = [...JOB_ACTIONS, ...more].map(({ label, title, style, offered, run }) => {
    const work = () => run(host, job, profile?.()).finally(() => host.changed());
    return {
      offered: (/** @type {Job} */ one) => (!one.dismissed || run === UNDO.run) && offered(one),
      element: action(host, label, work, { title, class: style }),
    };
  });
  const actions = h("div", { class: "lw-row lw-job-actions" });
  const head = h("div", { class: "lw-row" }, lead, heading);
  const element = h("li", { class: "lw-card lw-job", tabindex: -1 }, head, facts, body, actions);

  function tick() {
    const { calls, prompt_tokens, completion_tokens } = job.usage;
    facts.textContent = joinWithDots(
      job.chat !== host.chat() && job.chat,
      job.automatic && "automatic",
      formatTime(job.created_at),
      timing(job),
      job.attempts > 1 && `attempt ${job.attempts}`,
      calls > 0 && count(prompt_tokens + completion_tokens, "token"),
      costText(job.usage),
      job.fallback && `on the fallback ${job.fallback}`,
    );
  }

  /** @param {Job} latest */
  function update(latest) {
    job = latest;
    element.dataset.state = shownState(job);
    const undone = job.undone_at && h("span", { class: "lw-pill" }, "Undone");
    fill(heading, h("strong", { class: "lw-grow" }, jobTitle(job)), undone, statePill(shownState(job)));
    const error = job.error && problem(job.error, job.state === "failed" ? "error" : "warning", job.chat);
    fill(
      body,
      progress(host, job),
      [outcome(job), followUps(job)].map((line) => line && h("div", null, line)),
      error,
      job.result?.warnings?.map((/** @type {unknown} */ warning) => problem(warning, "warning")),
    );
    const offered = buttons.filter((button) => button.offered(job)).map((button) => button.element);
    arrange(actions, offered, element);
    tick();
  }

  update(job);
  return { element, update, tick };
}

/**
 * @param {Host} host
 * @param {Job} job
 */
function progress(host, job) {
  const { done, total } = job.progress;
  if (total <= 1 || job.state === "completed") return null;
  const left = jobFeed(host).secondsLeft(job);
  return h(
    "div",
    { class: "lw-row" },
    h("progress", { class: "lw-grow", max: total, value: done, "aria-label": "Progress" }),
    h("span", { class: "lw-muted" }, joinWithDots(`${done} of ${total}`, left && `about ${duration(left)} left`)),
  );
}

/** @param {Job} job */
function followUps({ state, beneath = {} }) {
  const open = Object.entries(beneath).map(([state, number]) => `${number} ${sentenceCase(state).toLowerCase()}`);
  return state === "completed" && open.length > 0 && `Work that follows it: ${open.join(", ")}`;
}

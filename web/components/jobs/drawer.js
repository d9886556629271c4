/** The Jobs drawer: one row for each piece of work, in this chat or in all. */

import { forEachOf } from "../bulk.js";
import { confirmDialog } from "../dialog.js";
import { action, button, h, select } from "../dom.js";
import { joinWithDots } from "../format.js";
import { mounted } from "../live.js";
import { openReviewQueue } from "../review/queue.js";
import { DISMISS } from "./actions.js";
import { openChatBacklog } from "./backlog.js";
import { DETAILS } from "./details.js";
import { jobFeed } from "./feed.js";
import { hasState, isUnfinished, needsAttention } from "./job.js";
import { clearedWork, jobList, recentWork } from "./list.js";
import { pauseControls } from "./pause.js";
import { pausedAutomation } from "./paused-automation.js";

/**
 * @import {Host} from "../host.js"
 * @import {Job} from "./job.js"
 */

const SCOPES = [
  ["chat", "This chat"],
  ["all", "All chats"],
];

/** @param {Host} host */
export function jobsDrawer(host) {
  /** @type {Job[]} */
  let shown = [];
  const scope = select(SCOPES, { "aria-label": "Whose jobs", onchange: () => list.refresh() });
  const chat = () => (scope.value === "chat" ? host.chat() : null);
  const done = () => shown.filter((job) => !job.dismissed && DISMISS.offered(job) && !needsAttention(job));

  const review = button("Review all", () => openReviewQueue(host, { chat: chat() }), { hidden: true });
  const clear = action(host, "Clear finished", dismissDone, { hidden: true, class: "lw-quiet" });
  const stop = action(host, "Stop all", stopAll, { hidden: true, class: "lw-danger" });
  const cleared = button("Cleared", toggleCleared, {
    class: "lw-quiet",
    "aria-pressed": false,
    title: "Jobs that were cleared from this list. They can still be undone.",
  });
  const showsCleared = () => cleared.ariaPressed === "true";
  const list = jobList(host, {
    more: [DETAILS],
    load: (wanted) => (showsCleared() ? clearedWork : recentWork)(host.client, chat(), wanted),
    advice: () =>
      showsCleared()
        ? "No job has been cleared."
        : "No jobs yet. Mark a scene and create a memory, or run a catch-up, and it shows here.",
    onShown(jobs) {
      shown = jobs;
      scope.hidden = host.chat() === null;
      review.hidden = jobs.filter((job) => hasState(job, "needs_review")).length < 2;
      clear.hidden = done().length === 0;
      stop.hidden = !jobs.some(isUnfinished);
    },
  });

  function toggleCleared() {
    cleared.ariaPressed = String(!showsCleared());
    list.refresh();
  }

  function dismissDone() {
    return forEachOf(host, done(), (job) => DISMISS.run(host, job));
  }

  async function stopAll() {
    const query = { chat: chat() };
    const message = `Every unfinished job in ${query.chat ? "this chat" : "all chats"} is canceled. What is saved stays, and Retry goes on from there.`;
    if (!(await confirmDialog({ title: "Stop all jobs?", message, confirm: "Stop all", danger: true }))) return;
    await host.client.post("/stop", undefined, { query });
    host.changed();
  }

  const pause = pauseControls(host);
  const toolbar = h(
    "div",
    { class: "lw-row" },
    scope,
    h("span", { class: "lw-grow" }),
    review,
    clear,
    cleared,
    pause.toggle,
    stop,
  );
  return h(
    "section",
    { class: "lw-root lw-stack lw-jobs", "aria-label": "Jobs" },
    toolbar,
    pause.notice,
    pausedAutomation(host),
    openChatBacklog(host),
    list.element,
  );
}

/**
 * A count of the work that waits for the user, or else of the work under way. It keeps the feed polling.
 * @param {Host} host
 */
export function jobsBadge(host) {
  const feed = jobFeed(host);
  const pill = h("span", { hidden: true, role: "img" });
  function draw() {
    const { active, attention } = feed.badge();
    pill.hidden = active + attention === 0;
    pill.className = `lw-pill ${attention ? "lw-warning" : "lw-info"}`;
    pill.textContent = `${attention || active}`;
    pill.ariaLabel = pill.title = joinWithDots(
      active && `${active} running`,
      attention && `${attention} waiting for you`,
    );
  }
  function start() {
    draw();
    return feed.onChange(draw);
  }
  return mounted(start, { class: "lw-jobs-badge" }, pill);
}

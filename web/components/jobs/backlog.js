/** The question that a chat's automation asks about work that is too much to start unasked. */

import { path } from "../client.js";
import { action, h } from "../dom.js";
import { count, estimateText, joinWithDots, messageRange } from "../format.js";
import { live } from "../live.js";
import { jobFeed } from "./feed.js";

/**
 * @import {Host} from "../host.js"
 * @import {Estimate} from "../format.js"
 * @typedef {{kind: string, title: string, start: number | null, end: number | null, estimate: Estimate}} Part
 * @typedef {{estimate: Estimate, parts: Part[], declined: boolean}} Backlog
 */

/**
 * The open chat's question, if it has one.
 * @param {Host} host
 */
export function openChatBacklog(host) {
  /** @param {() => void} listener */
  function onChange(listener) {
    const stops = [host.onChange(listener), jobFeed(host).onChange(listener)];
    return () => {
      for (const stop of stops) stop();
    };
  }
  async function render() {
    const chat = host.chat();
    // The job list below reports a service that is down, and a chat that has not been sent yet has no backlog.
    const automation = chat && (await host.client.get(path`/chats/${chat}/automation`).catch(() => null));
    return chat && automation?.backlog && backlogQuestion(host, chat, automation.backlog);
  }
  const element = live({ onChange }, render, { class: "lw-backlog-slot" });
  element.replaceChildren(); // no "Loading" for what is usually nothing
  return element;
}

/** @type {(host: Host, chat: string, backlog: Backlog, choice: "run" | "decline") => Promise<unknown>} */
export const answerBacklog = (host, chat, { estimate }, choice) =>
  host.client
    .post(path`/chats/${chat}/automation/backlog`, { action: choice, calls: estimate.calls })
    .finally(() => host.changed());

/**
 * Whether it offers the one job that reads an old chat.
 * @param {Backlog} backlog
 */
export const readsThePast = ({ parts }) => parts.some(({ kind }) => kind === "remember");

/**
 * @param {Host} host
 * @param {string} chat
 * @param {Backlog} backlog
 */
export function backlogQuestion(host, chat, backlog) {
  const { estimate, parts, declined } = backlog;
  const [question, reason, yes] = readsThePast(backlog)
    ? ["Read this chat from the start?", "Otherwise only what happens from now on is remembered.", "Read it"]
    : ["Catch up on the rest of this chat?", "This is more than automation may start without asking.", "Catch up now"];
  /** @param {"run" | "decline"} choice */
  const answer = (choice) => answerBacklog(host, chat, backlog, choice);
  const run = action(host, yes, () => answer("run"), { class: declined ? "lw-quiet" : "lw-primary" });
  const props = { role: "group", "aria-label": "Backlog" };
  if (declined) {
    const reminder = h("span", { class: "lw-muted lw-grow" }, `Older messages are unread. ${estimateText(estimate)}`);
    return h("div", { class: "lw-row", ...props }, reminder, run);
  }
  const notNow = action(host, "Not now", () => answer("decline"));
  return h(
    "div",
    { class: "lw-card lw-stack", ...props },
    h("strong", null, question),
    h("div", null, `${reason} ${estimateText(estimate)}`),
    (parts.length > 1 || !readsThePast(backlog)) && h("div", { class: "lw-muted" }, parts.map(partLine)),
    h("div", { class: "lw-row" }, run, notNow),
  );
}

/** @param {Part} part */
function partLine({ title, start, end, estimate }) {
  const range = start !== null && end !== null && messageRange({ start, end });
  return h("div", null, joinWithDots(title, range, count(estimate.calls, "call")));
}

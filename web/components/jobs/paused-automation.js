/** The notice that a stopped job holds up a chat's automatic work. */

import { path } from "../client.js";
import { action, h } from "../dom.js";
import { anyOf } from "../host.js";
import { live } from "../live.js";
import { jobFeed } from "./feed.js";
import { hasState } from "./job.js";
import { recentWork } from "./list.js";

/** @import {Host} from "../host.js" */

const JOBS_LOOKED_AT = 50;

/**
 * The notice for the open chat. With no chat open, one for each chat that has a recent stopped job.
 * @param {Host} host
 */
export function pausedAutomation(host) {
  async function notices() {
    const open = host.chat();
    const jobs = open ? [] : await recentWork(host.client, null, JOBS_LOOKED_AT);
    const stopped = jobs.filter((job) => hasState(job, "canceled", "failed", "blocked"));
    const chats = open ? [open] : [...new Set(stopped.map(({ chat }) => chat))];
    return Promise.all(chats.map((chat) => pauseNotice(host, chat)));
  }
  // The job list reports a service that is down.
  const element = live(anyOf(host, jobFeed(host)), () => notices().catch(() => null), {
    class: "lw-feedback lw-stack",
  });
  element.replaceChildren(); // no "Loading" for what is usually nothing
  return element;
}

/**
 * @param {Host} host
 * @param {string} chat
 * @param {object} [options]
 * @param {boolean} [options.onlyCanceled] A failure has a notice and a badge of its own, which a cancel lacks.
 * @param {any} [options.automation] The chat's, if the caller has it.
 */
export async function pauseNotice(host, chat, { onlyCanceled = false, automation } = {}) {
  const { memory, living, trackers } = automation ?? (await host.client.get(path`/chats/${chat}/automation`));
  const parts = [{ ...memory, title: "automatic memories" }, { ...living, title: "living memory" }, ...trackers];
  const paused = parts.filter(
    ({ state, reason }) => state === "paused" && (!onlyCanceled || ["canceled", "rejected"].includes(reason?.code)),
  );
  if (!paused.length) return null;
  const names = new Intl.ListFormat("en").format(paused.map(({ title }) => title));
  const where = chat === host.chat() ? "this chat" : `“${chat}”`;
  const resume = () => host.client.post(path`/chats/${chat}/automation/resume`).finally(() => host.changed());
  return h(
    "div",
    { class: "lw-problem lw-warning lw-row lw-paused" },
    h("span", { class: "lw-grow" }, `A stopped job has paused ${names} in ${where}.`),
    action(host, "Carry on", resume, {
      title: "Run that job again, and then the later ones",
      "data-key": `carry on ${chat}`,
    }),
  );
}

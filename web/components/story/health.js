/** The line of health, and its one button. */

import { path } from "../client.js";
import { confirmDialog } from "../dialog.js";
import { action, h } from "../dom.js";
import { estimateText } from "../format.js";
import { stack } from "../panels/kit/blocks.js";
import { startJob } from "../panels/kit/jobs.js";
import { costText, REMEMBER, rememberAllChats, rememberChat, WHAT_IT_DOES } from "../remember.js";
import { openReviewQueue } from "../review/queue.js";
import { openPanel } from "./expert.js";

/**
 * @import {Story} from "./story.js"
 * @typedef {{label: string, action: string, job: any, estimate: import("../format.js").Estimate}} Mend
 * @typedef {{state: "ok" | "working" | "off" | "attention", message: string, mend: Mend | null}} Health
 */

const LEVELS = { ok: "lw-success", working: "lw-info", off: "lw-info", attention: "lw-warning" };

/** @type {Record<string, (story: Story, mend: Mend) => unknown>} */
const MENDS = {
  resume: ({ host, chat }) => host.client.post(path`/chats/${chat}/automation/resume`),
  unpause: ({ host }) => host.client.post("/queue/resume"),
  review: ({ host, chat }) => openReviewQueue(host, { chat }),
  profiles: ({ host }) => openPanel(host, "profiles").closed,
  job: ({ host, chat }, { label, job }) => startJob(host, label, { ...job, chat }),
  async turn_on({ host, chat }) {
    const { likely } = await host.client.get(path`/chats/${chat}/remember`);
    const message = [h("p", null, WHAT_IT_DOES), h("p", null, costText(likely))];
    const { remember } = await host.client.get("/settings");
    if (await confirmDialog({ title: `${REMEMBER}?`, message: stack(message), confirm: "Remember" }))
      await (remember ? rememberChat(host, chat, true) : rememberAllChats(host, true));
  },
  async backlog({ host, chat }, { estimate }) {
    if (await confirmDialog({ title: "Read the older messages?", message: estimateText(estimate), confirm: "Start" }))
      await host.client.post(path`/chats/${chat}/automation/backlog`, { action: "run", calls: estimate.calls });
  },
};

/** @type {(story: Story, health: Health) => HTMLElement} */
export function healthLine(story, { state, message, mend }) {
  /** @param {Mend} chosen */
  async function run(chosen) {
    try {
      await MENDS[chosen.action](story, chosen);
    } finally {
      story.host.changed();
    }
  }
  return h(
    "div",
    { class: ["lw-health", LEVELS[state]], "data-state": state },
    h("span", null, message),
    mend && action(story.host, mend.label, () => run(mend), { class: "lw-primary", "data-key": "mend" }),
  );
}

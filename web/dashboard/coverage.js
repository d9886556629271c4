/** A chat from its first message to its last, coloured by how each stretch is remembered. */

import { path } from "../components/client.js";
import { h } from "../components/dom.js";
import { count, joinWithDots, messageRange, sentenceCase } from "../components/format.js";

/**
 * @import {Client} from "../components/client.js"
 * @import {ShownEntry} from "./entry.js"
 *
 * @typedef {"remembered" | "stale" | "gap" | "pending"} Status
 * @typedef {{status: Status, start: number, end: number, title?: string}} Stretch
 * @typedef {{chat: Record<string, any>, entries: ShownEntry[], stretches: Stretch[]}} Coverage
 */

/** @type {Status[]} Where stretches overlap, as a gap inside a memory's range does, the later status wins. */
const STATUSES = ["pending", "remembered", "stale", "gap"];

/**
 * @param {Client} client
 * @param {string} id
 * @returns {Promise<Coverage>}
 */
export async function loadCoverage(client, id) {
  const [chat, entries] = await Promise.all([client.get(path`/chats/${id}`), client.all(path`/chats/${id}/entries`)]);
  const memories = entries.filter(
    (entry) => entry.kind === "memory" && entry.book === chat.book && entry.start !== null,
  );
  const stretches = [
    { status: "pending", start: (chat.highest_processed ?? -1) + 1, end: chat.message_count - 1 },
    ...memories.map(({ stale, start, end, title }) => ({ status: stale ? "stale" : "remembered", start, end, title })),
    ...chat.gaps.map((/** @type {object} */ gap) => ({ status: "gap", ...gap })),
  ];
  return { chat, entries, stretches: stretches.filter(({ start, end }) => start <= end) };
}

/** @param {Coverage} coverage */
export function coverageTimeline({ chat, stretches }) {
  const layered = STATUSES.flatMap((status) => stretches.filter((stretch) => stretch.status === status));
  /** @type {(Status | undefined)[]} */
  const ofMessage = new Array(chat.message_count);
  for (const { status, start, end } of layered) ofMessage.fill(status, start, end + 1);

  /** @param {number} messages */
  const share = (messages) => `${(100 * messages) / chat.message_count}%`;
  const bar = layered.map((stretch) =>
    h("span", {
      "data-status": stretch.status,
      title: joinWithDots(sentenceCase(stretch.status), messageRange(stretch), stretch.title),
      style: { left: share(stretch.start), width: share(stretch.end - stretch.start + 1) },
    }),
  );
  const legend = [...STATUSES.slice(1), STATUSES[0]].map((status) => {
    const messages = ofMessage.filter((found) => found === status).length;
    return h("li", null, h("span", { "data-status": status }), `${sentenceCase(status)} ${messages.toLocaleString()}`);
  });
  return h(
    "div",
    { class: "lw-coverage", role: "group", "aria-label": "Coverage" },
    h("div", { class: "lw-coverage-bar", "aria-hidden": true }, bar),
    h(
      "ul",
      { class: "lw-list lw-row lw-legend lw-muted" },
      legend,
      h("li", null, `of ${count(chat.message_count, "message")}`),
    ),
  );
}

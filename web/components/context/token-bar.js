/** How much of the prompt each tier takes, and how much it had to leave out. */

import { catalog } from "../catalog.js";
import { h } from "../dom.js";
import { count, joinWithDots } from "../format.js";
import { live } from "../live.js";
import { aboutOpenChat } from "../living/memory.js";
import { coloured, tierLabel } from "../living/tiers.js";
import { reuseNote } from "./prompt-reuse.js";

/**
 * @import {Host} from "../host.js"
 * @import {Memory} from "../living/memory.js"
 * @typedef {{tier: string, tokens: number, budget: number, dropped_tokens: number, dropped_items: number}} Usage
 */

/**
 * The last turn's token bar. The service has it stored, so showing it costs nothing.
 * @param {Host} host
 */
export const tokenBar = (host) =>
  aboutOpenChat(host, "/context/last", (turn, memory) => [barOf(turn, "Last turn"), reuseNote(memory, turn)]);

/**
 * The next turn's token bar, which shows at once what an edit or a setting does. Computing it starts the embedding
 * of the chat, which may cost money, so a chat without living memory has no such bar.
 * @param {Memory} memory
 */
export function nextTurnBar(memory) {
  async function render() {
    const { enabled, tiers } = await memory.overview();
    const inUse = enabled || Object.values(tiers).some(({ active }) => active);
    return inUse && barOf(await nextTurn(memory), "Next turn");
  }
  return live(memory, render, { class: "lw-stack lw-feedback" });
}

/** @type {(memory: Memory, speaker?: string | null) => Promise<any>} */
export const nextTurn = (memory, speaker) => memory.get("/context", { speaker: speaker ?? memory.character });

/** @type {(turn: {usage: Usage[], tokens: number, budget: number}, title: string) => HTMLElement} */
export function barOf({ usage, tokens, budget }, title) {
  const used = usage.filter((tier) => tier.tokens || tier.dropped_tokens);
  return h(
    "div",
    { class: "lw-stack lw-tight", role: "group", "aria-label": `${title}'s tokens` },
    h("div", { class: "lw-muted" }, `${title}: ${tokens.toLocaleString()} of ${count(budget, "token")}`),
    h(
      "div",
      { class: "lw-token-bar", "aria-hidden": true },
      used.map((tier) => segment(tier, budget)),
    ),
    h("div", { class: "lw-row lw-legend lw-feedback" }, used.map(legend)),
  );
}

/** @type {(usage: Usage, whole: number) => HTMLElement} */
function segment({ tier, tokens, budget, dropped_tokens, dropped_items }, whole) {
  const title = joinWithDots(
    `${tierLabel(tier)}: ${tokens.toLocaleString()} of ${count(budget, "token")}`,
    dropped_tokens > 0 && `${count(dropped_tokens, "token")} trimmed from ${count(dropped_items, "item")}`,
  );
  const style = { width: `${(100 * tokens) / Math.max(1, whole)}%` };
  return coloured(catalog().blocks[tier]?.hue, { class: dropped_tokens > 0 && "lw-trimmed", title, style });
}

/**
 * The legend repeats the bar in words, because a touch screen has no tooltips.
 * @param {Usage} usage
 */
const legend = ({ tier, tokens, dropped_tokens }) =>
  coloured(
    catalog().blocks[tier]?.hue,
    {},
    `${tierLabel(tier)} ${tokens.toLocaleString()}`,
    dropped_tokens > 0 && h("strong", null, ` (${dropped_tokens.toLocaleString()} trimmed)`),
  );

/** The jobs that fill living memory, started by hand. */

import { action, h } from "../dom.js";
import { startJob } from "../panels/kit/jobs.js";
import { chatView } from "../panels/kit/options.js";
import { openChat } from "./memory.js";
import { tierNamed } from "./tiers.js";

/**
 * @import {Host} from "../host.js"
 * @import {Memory} from "./memory.js"
 */

/** How many of the newest messages Extract Now reads. A thread takes long to show. @type {Record<string, number>} */
const WINDOWS = { long_term: 20, arcs: 100 };
const USUAL_WINDOW = 40;
/** @type {Record<string, string>} */
const LABELS = { summary: "Summarize Now", canon: "Generate Canon", profiles: "Regenerate Profiles" };

/** @param {Host} host */
export function memorizeChat(host) {
  const explain = h(
    "p",
    null,
    "Every message that has not been read is read for each tier that is on. You can cancel it and go on later.",
  );
  return startJob(host, "Memorize Chat", { kind: "extract", chat: openChat(host), params: {} }, { explain });
}

/**
 * Reads the newest messages, even if they have been read. A reply that can still be swiped waits.
 * @param {Host} host
 * @param {string} [tier] Without it, every tier that is on.
 */
export async function extractNow(host, tier) {
  const chat = openChat(host);
  await host.flush?.();
  const { message_count: length } = await chatView(host, chat);
  const start = Math.max(0, length - (WINDOWS[tier ?? ""] ?? USUAL_WINDOW));
  const params = { start, tiers: tier && [tier], again: true };
  return startJob(host, LABELS[tier ?? ""] ?? "Extract Now", { kind: "extract", chat, params });
}

/**
 * Brings one tier up to date, with whichever job writes it.
 * @param {Host} host
 * @param {string} tier
 * @param {{character?: string | null, rebuild?: boolean}} [options]
 */
export function refreshTier(host, tier, { character, rebuild } = {}) {
  const chat = openChat(host);
  if (tier === "summary") return startJob(host, LABELS[tier], { kind: "rolling_summary", chat, params: { rebuild } });
  if (tier === "canon") return startJob(host, LABELS[tier], { kind: "canon", chat, params: { character, rebuild } });
  return extractNow(host, tier);
}

/** @type {(memory: Memory, tier: string) => HTMLElement[]} */
export function refreshButtons(memory, tier) {
  /** @type {(label: string, rebuild?: boolean) => HTMLElement} */
  const starter = (label, rebuild) =>
    action(memory.host, label, () => refreshTier(memory.host, tier, { character: memory.character, rebuild }));
  if (tierNamed(tier).extracted) return [starter(LABELS[tier] ?? "Extract Now")];
  return tier in LABELS ? [starter(LABELS[tier]), starter("Write afresh", true)] : [];
}

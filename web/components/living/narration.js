/** How far the summary and the canon have got, and what holds them up. */

import { count, joinWithDots } from "../format.js";
import { live } from "../live.js";
import { resumeButtons, statusOf } from "../panels/automatic.js";
import { note } from "../panels/kit/blocks.js";

/**
 * @import {Values} from "../panels/kit/form.js"
 * @import {Memory} from "./memory.js"
 */

/** @type {Record<string, (narration: Values, character: string | null) => {told: string, automation: Values}[]>} */
const PROGRESS = {
  summary({ summary: { through, tokens_waiting, tokens_due, automation } }) {
    const waiting = `${tokens_waiting.toLocaleString()} of the ${count(tokens_due, "token")} that start an update`;
    return [{ told: joinWithDots(through !== null && `Up to message ${through}`, waiting), automation }];
  },
  canon: ({ canon }, chosen) =>
    /** @type {Values[]} */ (canon)
      .filter(({ character }) => !chosen || character === chosen)
      .map(({ name, new_sources, automation }) => ({
        told: `${name}: ${count(new_sources, "new thread or fact", "new threads and facts")} to take in`,
        automation,
      })),
};

/** @type {(memory: Memory, tier: string) => HTMLElement | false} */
export const narrationProgress = (memory, tier) =>
  tier in PROGRESS &&
  live(memory, async () => {
    const parts = PROGRESS[tier](await memory.get("/narration"), memory.character);
    const held = parts.filter(({ automation }) => automation.reason).map(({ automation }) => automation);
    return [
      parts.map(({ told, automation }) => (automation.reason ? statusOf(told, automation) : note(told))),
      resumeButtons(memory.host, memory.chat, held),
    ];
  });

/** How much of the last prompt a provider could reuse, and what changed it. */

import { note } from "../panels/kit/blocks.js";

/** @import {Memory} from "../living/memory.js" */

const CAUSES = {
  tail: "Only its end changed, as in every turn.",
  blocks: "A block of memory changed that is placed above the last messages.",
  speaker: "It was for another speaker, who has another card.",
  history_start: "The chat history began at another message, because messages were hidden or no longer fit.",
  above_history:
    "Something above the chat history changed that is not Lorewright's, such as the card, the preset or another extension's text.",
  within_history: "An earlier message changed, or something that is inserted among the messages moved.",
};

/**
 * Only SillyTavern sees whole prompts. Elsewhere, this says whether memory's part of the beginning changed.
 * @param {Memory} memory
 * @param {{speaker: string | null, head: {changed: string | null, why: string}} | null} turn
 */
export function reuseNote({ host, chat }, turn) {
  const reuse = host.chat() === chat && host.promptReuse?.(turn?.speaker);
  const ours = turn?.head.changed && `Memory above the chat history changed. ${turn.head.why}`;
  if (!reuse) return turn && note(ours || "Memory above the chat history was the same as in the turn before.");
  const { reused, length, cause, book } = reuse;
  const why =
    cause === "lorebook"
      ? `An entry of the lorebook “${book}” came, went or changed above the last messages.`
      : (cause === "blocks" && ours) || CAUSES[cause];
  return note(`${Math.floor((100 * reused) / Math.max(1, length))}% of the prompt could be reused. ${why}`);
}

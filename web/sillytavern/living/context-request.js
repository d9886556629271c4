/** The reply that SillyTavern is about to ask for, as the service needs it described. */

import { sentPositions } from "../folds/positions.js";
import { foldPrompt } from "../folds/prompt.js";
import { context } from "../tavern-api.js";
import { placedInCard } from "./macros.js";

/**
 * @import {Message} from "../sync/open-chat.js"
 *
 * @typedef {object} Generation
 * @property {Message[]} messages SillyTavern's copies of those that it would like to send.
 * @property {number} room The prompt's tokens: the context less the reply.
 * @property {string} [type] Such as `swipe`, `continue`, `impersonate` or `quiet`.
 *
 * @typedef {{speaker: string, visible_from: number, swiping: boolean, macros: string[]}} ContextRequest
 */

const CHARACTERS_A_TOKEN = 4;

/**
 * @param {Generation} generation
 * @returns {ContextRequest}
 */
export function contextRequestFor(generation) {
  const { characters, characterId, name1 } = context();
  const card = characters[characterId];
  return {
    speaker: generation.type === "impersonate" ? name1 : card.avatar,
    visible_from: visibleFrom(generation),
    swiping: generation.type === "swipe",
    macros: placedInCard(card),
  };
}

/**
 * Estimates the position of the first message in the prompt, since SillyTavern cuts the history only after we inject.
 * It uses how many messages were kept last time, and how many could fit. A newly imported chat has only the latter.
 * @param {Generation} generation
 */
function visibleFrom({ messages, room, type }) {
  /** @type {{chat: Message[], chatMetadata: {lastInContextMessageId?: number}}} */
  const { chat, chatMetadata } = context();
  const offered = [...messages];
  foldPrompt(offered, type);
  const kept = chat.length - (chatMetadata.lastInContextMessageId ?? 0);
  const candidates = kept > 0 ? offered.slice(-kept) : offered;
  let left = room * CHARACTERS_A_TOKEN;
  const lastLeftOut = candidates.findLastIndex(({ mes }) => {
    left -= mes.length;
    return left < 0;
  });
  const sent = sentPositions(chat, context().isToolCallingSupported());
  return sent[candidates[lastLeftOut + 1]?.index] ?? Math.max(0, chat.length - 1);
}

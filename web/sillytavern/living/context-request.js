/** The reply that SillyTavern is about to ask for, as the service needs it described. */

import { sentPositions } from "../folds/positions.js";
import { foldPrompt } from "../folds/prompt.js";
import { context } from "../tavern-api.js";
import { placedInCard } from "./macros.js";
import { lastCut } from "./sent-prompts.js";

/**
 * @import {Message} from "../sync/open-chat.js"
 *
 * @typedef {object} Generation
 * @property {Message[]} messages SillyTavern's copies of those that it would like to send.
 * @property {number} room The prompt's tokens: the context less the reply.
 * @property {string} [type] Such as `swipe`, `continue`, `impersonate` or `quiet`.
 *
 * @typedef {object} ContextRequest
 * @property {string} speaker
 * @property {number} visible_from
 * @property {number} context_tokens
 * @property {boolean} swiping
 * @property {string[]} macros
 * @property {boolean} record
 * @property {boolean} [recall]
 */

const CHARACTERS_A_TOKEN = 4;
/** No ordinary text has so many, so messages that are longer than this allows have certainly left the prompt. */
const MOST_CHARACTERS_A_TOKEN = 6;
const NEARLY = 0.8;

/**
 * @param {Generation} generation
 * @param {number | null | undefined} usualRoom The room that the chat's replies have had.
 * @returns {ContextRequest}
 */
export function contextRequestFor(generation, usualRoom) {
  const { characters, characterId, name1 } = context();
  const [card, { room, type }] = [characters[characterId], generation];
  // A quiet prompt may have a reply length of its own. It shares the replies' head if it can, and never replaces it.
  const isUnusual = type === "quiet" && usualRoom && usualRoom !== room;
  return {
    speaker: type === "impersonate" ? name1 : card.avatar,
    visible_from: visibleFrom(generation),
    context_tokens: isUnusual && room >= usualRoom * NEARLY ? usualRoom : Math.max(1, Math.floor(room)),
    swiping: type === "swipe",
    macros: placedInCard(card),
    record: !isUnusual,
  };
}

/**
 * The position of the first message in the prompt. SillyTavern cuts the history only after we inject, so this goes by
 * where it cut the last prompt. Until the tab has seen one, SillyTavern's own count and an estimate stand in.
 * @param {Generation} generation
 */
function visibleFrom({ messages, room, type }) {
  /** @type {{chat: Message[], chatMetadata: {lastInContextMessageId?: number}}} */
  const { chat, chatMetadata } = context();
  const offered = [...messages];
  foldPrompt(offered, type);
  const sent = sentPositions(chat, context().isToolCallingSupported());
  const cut = lastCut(room);
  const kept =
    cut === null
      ? chat.length - (chatMetadata.lastInContextMessageId ?? 0)
      : offered.filter(({ index }) => sent[index] >= cut).length;
  const candidates = (kept > 0 ? offered.slice(-kept) : offered).filter(({ index }) => index in sent);
  let left = room * (cut === null ? CHARACTERS_A_TOKEN : MOST_CHARACTERS_A_TOKEN);
  const lastLeftOut = candidates.findLastIndex(({ mes }) => {
    left -= mes.length;
    return left < 0;
  });
  return sent[candidates[lastLeftOut + 1]?.index] ?? Math.max(0, chat.length - 1);
}

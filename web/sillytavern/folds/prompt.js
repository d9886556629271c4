/** Putting summaries in place of their messages, in the list that SillyTavern builds a prompt from. */

import { context } from "../tavern-api.js";
import { coveringFolds, positionFinder, withSummaries } from "./positions.js";
import { folds, showing } from "./state.js";

/** @import {Fold} from "../../components/panels/folds-parts.js" */
/** @import {Message} from "../sync/open-chat.js" */

/**
 * Replaces folded messages with their summaries.
 * @param {Message[]} messages SillyTavern's copy of what it would send. It is changed in place.
 * @param {string} [type] The kind of generation.
 */
export function foldPrompt(messages, type) {
  const { chat, isToolCallingSupported } = context();
  // A summary of the reply that is being swiped tells what is about to be written again.
  const covering = coveringFolds(folds().filter(({ end }) => type !== "swipe" || end < chat.length - 1));
  if (!covering.size) return;
  const folded = withSummaries(messages, {
    covering,
    positionOf: positionFinder(chat, isToolCallingSupported()),
    continued: type === "continue" ? messages.at(-1) : undefined,
    summaryMessage,
  });
  messages.length = 0;
  for (const message of folded) messages.push(message);
}

/**
 * Who a summary is from.
 * @param {Fold} fold
 * @returns {string}
 */
export function senderOf({ start, end }) {
  const { name1, name2, groupId, chat } = context();
  const { sender, sender_name } = showing();
  if (sender !== "character") return sender === "user" ? name1 : sender_name;
  if (!groupId) return name2;
  // In a group `name2` is whoever speaks next, and a name that changed every turn would spoil the prompt cache.
  return chat.slice(start, end + 1).find((/** @type {Message} */ one) => !one.is_user)?.name ?? sender_name;
}

/** @type {(fold: Fold, first: Message) => Message} */
function summaryMessage(fold, { send_date, index }) {
  const { sender } = showing();
  return {
    name: senderOf(fold),
    is_user: sender === "user",
    is_system: false,
    mes: fold.text,
    // As with /sendas, an avatar of its own is what makes SillyTavern put the name into the prompt.
    force_avatar: sender === "custom" ? "img/five.png" : undefined,
    extra: {},
    send_date,
    index,
  };
}

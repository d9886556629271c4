/** Putting summaries in place of their messages, in the list that SillyTavern builds a prompt from. */

import { context } from "../program.js";
import { folds, showing } from "./state.js";

/** @import {Fold} from "../../components/panels/folds-parts.js" */
/** @import {Message} from "../sync/open-chat.js" */

/**
 * A message that was reworded after its summary was written is sent as well. A fold whose messages are all hidden
 * is hidden with them.
 * @param {Message[]} messages SillyTavern's copy of what it would send. It is changed in place.
 * @param {string} [type] The kind of generation.
 */
export function foldPrompt(messages, type) {
  const covering = coveringFolds();
  if (!covering.size) return;
  const positionOf = positionFinder();
  const continued = type === "continue" ? messages.at(-1) : null;
  const told = new Set();
  const folded = messages.flatMap((message) => {
    const position = positionOf(message);
    const fold = covering.get(position);
    if (!fold || message.is_system) return [message];
    const summary = told.has(fold) ? [] : [summaryMessage(fold, message)];
    told.add(fold);
    return message === continued || fold.changed.includes(position) ? [...summary, message] : summary;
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

/** The outermost fold that is in use over each position. */
function coveringFolds() {
  /** @type {Map<number, Fold>} */
  const covering = new Map();
  for (const fold of folds()) {
    if (fold.uncovered.length || covering.has(fold.start)) continue;
    for (let position = fold.start; position <= fold.end; position++) covering.set(position, fold);
  }
  return covering;
}

/**
 * SillyTavern numbers its copies among the messages that it sends, which include hidden tool calls if tools are on.
 * @returns {(copy: Message) => number} -1 for a message that another extension made.
 */
function positionFinder() {
  const { isToolCallingSupported } = context();
  /** @type {Message[]} */
  const chat = context().chat;
  const tools = isToolCallingSupported();
  const sent = chat.flatMap((one, at) => (!one.is_system || (tools && one.extra?.tool_invocations) ? [at] : []));
  return ({ index, name, send_date }) => {
    const original = chat[sent[index]];
    return original && original.name === name && original.send_date === send_date ? sent[index] : -1;
  };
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

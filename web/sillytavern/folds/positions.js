/** Which messages each fold covers, in the chat and in a prompt. Nothing here touches SillyTavern. */

import { startOf } from "../sync/anchors.js";

/**
 * @import {Fold} from "../../components/panels/folds-parts.js"
 * @import {Hash} from "../sync/fingerprints.js"
 * @import {Message} from "../sync/open-chat.js"
 *
 * @typedef {Fold & import("../sync/anchors.js").Anchor} AnchoredFold
 */

/**
 * The fold at the present position of its messages, or null if any of them has changed.
 * @type {(fold: AnchoredFold, prints: number[], hash: Hash) => Fold | null}
 */
export function locateFold(fold, prints, hash) {
  const start = startOf(fold, prints, hash);
  if (start === fold.start) return fold;
  /** @param {number} position */
  const moved = (position) => position + start - fold.start;
  return start < 0 ? null : { ...fold, start, end: moved(fold.end), changed: fold.changed.map(moved) };
}

/**
 * The outermost usable fold over each position.
 * @param {Fold[]} folds Each comes before the folds within it.
 */
export function coveringFolds(folds) {
  /** @type {Map<number, Fold>} */
  const covering = new Map();
  for (const fold of folds) {
    if (fold.uncovered.length || covering.has(fold.start)) continue;
    for (let position = fold.start; position <= fold.end; position++) covering.set(position, fold);
  }
  return covering;
}

/**
 * The positions of the messages that SillyTavern sends, which include hidden tool calls if tools are on. The `index`
 * of a prompt's copy of a message counts among these.
 * @type {(chat: Message[], toolsAreOn: boolean) => number[]}
 */
export const sentPositions = (chat, toolsAreOn) =>
  chat.flatMap((one, at) => (!one.is_system || (toolsAreOn && one.extra?.tool_invocations) ? [at] : []));

/**
 * Makes a function that finds a prompt's copy of a message in the chat.
 * @param {Message[]} chat
 * @param {boolean} toolsAreOn
 * @returns {(copy: Message) => number} -1 for a message that another extension made.
 */
export function positionFinder(chat, toolsAreOn) {
  const sent = sentPositions(chat, toolsAreOn);
  return ({ index, name, send_date }) => {
    const original = chat[sent[index]];
    return original && original.name === name && original.send_date === send_date ? sent[index] : -1;
  };
}

/**
 * A prompt's messages, with each fold's summary in place of the fold's messages. A message that was reworded after
 * its summary was written is sent as well. A fold whose messages are all hidden is hidden with them.
 * @param {Message[]} messages
 * @param {object} how
 * @param {Map<number, Fold>} how.covering
 * @param {(copy: Message) => number} how.positionOf
 * @param {(fold: Fold, first: Message) => Message} how.summaryMessage
 * @param {Message} [how.continued] The message that the model is to continue, which must stay.
 */
export function withSummaries(messages, { covering, positionOf, summaryMessage, continued }) {
  const summarised = new Set();
  return messages.flatMap((message) => {
    const position = positionOf(message);
    const fold = covering.get(position);
    if (!fold || message.is_system) return [message];
    const summary = summarised.has(fold) ? [] : [summaryMessage(fold, message)];
    summarised.add(fold);
    return message === continued || fold.changed.includes(position) ? [...summary, message] : summary;
  });
}

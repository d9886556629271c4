/** Fingerprints of messages, and the difference between two lists of them. Nothing here touches SillyTavern. */

import { tagOf } from "../cast/tags.js";
import { captionsOf, filesOf } from "./attachments.js";

/**
 * @import {Message} from "./open-chat.js"
 * @typedef {(text: string) => number} Hash
 */

/**
 * Makes a function that gives each message a number, which changes when its text, its hiding or its cast does.
 * @param {Hash} hash
 */
export function fingerprinter(hash) {
  /** @param {Message} message */
  function partsOf(message) {
    const { name, mes, send_date, is_system, extra } = message;
    return [name, mes, send_date, Boolean(is_system), extra?.type, tagOf(message)?.join(), ...attachedTo(message)];
  }
  return cached(partsOf, (parts) => hash(JSON.stringify(parts)));
}

/**
 * Makes a function that gives each message a number, which changes only when the message may say something else.
 * Like the service, it ignores the speaker's name, hiding, case, punctuation and spacing.
 * @param {Hash} hash
 */
export function storyPrinter(hash) {
  return cached(
    (message) => [message.mes, message.send_date, ...attachedTo(message)],
    ([mes, ...rest]) => hash(JSON.stringify([words(String(mes)), ...rest])),
  );
}

/** Punctuation counts within a number, as its sign, and in `%`, `&` and `@`. */
const IGNORED = /(\d[.,:/ -]+(?=\d)|[.-](?=\d)|[%&@])|[\p{P}\p{Z}\p{C}]/gu;

/** @param {string} text */
const words = (text) => text.toLowerCase().replace(IGNORED, "$1");

/** @param {Message} message */
const attachedTo = (message) => [...filesOf(message).map(({ url }) => url), ...captionsOf(message)];

/**
 * @param {(message: Message) => unknown[]} partsOf
 * @param {(parts: unknown[]) => number} printOf
 * @returns {(messages: Message[]) => number[]}
 */
function cached(partsOf, printOf) {
  /** @type {WeakMap<Message, {parts: unknown[], print: number}>} Hashing a long chat anew would stall a phone. */
  const cache = new WeakMap();
  return (messages) =>
    messages.map((message) => {
      const [parts, known] = [partsOf(message), cache.get(message)];
      if (known?.parts.length === parts.length && known.parts.every((part, at) => part === parts[at]))
        return known.print;
      const print = printOf(parts);
      cache.set(message, { parts, print });
      return print;
    });
}

/**
 * The changes that turn the old chat into the new one: at most one splice, of all that lies between the unchanged
 * beginning and the unchanged end. The service works out which message in it is which.
 * @param {number[]} before The old chat's fingerprints.
 * @param {number[]} after The fingerprints of `messages`.
 * @param {Message[]} messages
 */
export function splices(before, after, messages) {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const [removed, added] = [before.length - head - tail, messages.slice(head, after.length - tail)];
  return removed || added.length ? [{ op: "splice", at: head, delete: removed, messages: added }] : [];
}

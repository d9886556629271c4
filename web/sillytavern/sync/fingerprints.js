/** Fingerprints of messages, and the difference between two lists of them. Nothing here touches SillyTavern. */

import { tagOf } from "../cast/tags.js";

/**
 * @import {Message} from "./open-chat.js"
 * @typedef {(text: string) => number} Hash
 */

/**
 * Makes a function that gives each message a number, which changes when its text, its hiding or its cast does.
 * @param {Hash} hash
 * @returns {(messages: Message[]) => number[]}
 */
export function fingerprinter(hash) {
  /** @type {WeakMap<Message, {parts: unknown[], print: number}>} Hashing a long chat anew would stall a phone. */
  const cache = new WeakMap();
  return (messages) =>
    messages.map((message) => {
      const { name, mes, send_date, is_system, extra } = message;
      const parts = [name, mes, send_date, Boolean(is_system), extra?.type, tagOf(message)?.join()];
      const cached = cache.get(message);
      if (cached?.parts.every((part, index) => part === parts[index])) return cached.print;
      const print = hash(JSON.stringify(parts));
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

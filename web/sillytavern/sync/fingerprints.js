/** Fingerprints of messages. Nothing here touches SillyTavern. */

import { tagOf } from "../cast/tags.js";
import { captionsOf, filesOf } from "./attachments.js";

/**
 * @import {Message} from "./open-chat.js"
 * @typedef {(text: string) => number} Hash
 */

/**
 * Makes a function that gives each message a number, which changes when its text or its cast does. Hiding the
 * message changes only the number's sign.
 * @param {Hash} hash
 * @returns {(messages: Message[]) => number[]}
 */
export function fingerprinter(hash) {
  /** @param {Message} message */
  function partsOf(message) {
    const { name, mes, send_date, extra } = message;
    // Browsers have stored fingerprints, which were made with a visible message's `false` here.
    return [name, mes, send_date, false, extra?.type, tagOf(message)?.join(), ...attachedTo(message)];
  }
  const printsOf = cached(partsOf, (parts) => hash(JSON.stringify(parts)));
  return (messages) => printsOf(messages).map((print, at) => (messages[at].is_system ? -print : print));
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

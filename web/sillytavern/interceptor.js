/** What SillyTavern calls before it builds each prompt. The manifest names it. */

import { foldPrompt } from "./folds/prompt.js";
import { injectContext } from "./living/index.js";
import { session } from "./session.js";

/**
 * @param {import("./sync/open-chat.js").Message[]} messages A copy, to be changed in place.
 * @param {number} room
 * @param {unknown} _abort
 * @param {string} [type]
 */
async function lorewrightIntercept(messages, room, _abort, type) {
  try {
    await injectContext(session, { messages, room, type });
  } finally {
    foldPrompt(messages, type);
  }
}

Object.assign(globalThis, { lorewrightIntercept });

/** What SillyTavern calls before it builds each prompt. The manifest names it. */

import { foldPrompt } from "./folds/prompt.js";

/**
 * @param {import("./sync/open-chat.js").Message[]} messages A copy, to be changed in place.
 * @param {number} _contextSize
 * @param {unknown} _abort
 * @param {string} [type]
 */
function lorewrightIntercept(messages, _contextSize, _abort, type) {
  foldPrompt(messages, type);
}

Object.assign(globalThis, { lorewrightIntercept });

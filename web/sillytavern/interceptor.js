/** What SillyTavern calls before it builds each prompt. The manifest names it. */

import { foldPrompt } from "./folds/prompt.js";
import { injectContext } from "./living/index.js";
import { session } from "./session.js";

/** A set-up and an installation by URL can leave two copies of the extension. Only the first to load runs. */
export const isFirstCopy = !("lorewrightIntercept" in globalThis);

/** SillyTavern calls the interceptor once for each copy, with the same list. */
const intercepted = new WeakSet();

/**
 * @param {import("./sync/open-chat.js").Message[]} messages A copy, to be changed in place.
 * @param {number} room
 * @param {unknown} _abort
 * @param {string} [type]
 */
async function lorewrightIntercept(messages, room, _abort, type) {
  if (intercepted.has(messages)) return;
  intercepted.add(messages);
  try {
    await injectContext(session, { messages, room, type });
  } finally {
    foldPrompt(messages, type);
  }
}

if (isFirstCopy) Object.assign(globalThis, { lorewrightIntercept });

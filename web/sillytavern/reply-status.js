/** Tells the service while a chat reply is being written, so that background work can leave the model to it. */

import { isGenerating } from "./tavern-api.js";

/** The service forgets after 90 s, in case this tab dies. */
const REMIND_EVERY = 20_000;
/** In a group, the next member starts a moment after the last. */
const LULL = 1000;
const TIMEOUT = 5000;

/** @param {{client: import("../components/client.js").Client, connected: boolean}} session */
export function announceReplies(session) {
  let reminder = 0;
  let lull = 0;
  /** @type {Promise<unknown>} */
  let said = Promise.resolve();

  /**
   * Requests are sent in order. A failure is ignored, because the reply goes ahead either way.
   * @param {"PUT" | "DELETE"} method
   */
  function report(method) {
    if (!session.connected) return;
    const send = () => session.client.request(method, "/queue/replying", undefined, { timeout: TIMEOUT });
    said = said.then(send).catch(() => {});
  }

  function end() {
    clearInterval(reminder);
    reminder = 0;
    report("DELETE");
  }

  function follow() {
    clearTimeout(lull);
    if (isGenerating() && !reminder) {
      reminder = setInterval(() => report("PUT"), REMIND_EVERY);
      report("PUT");
    } else if (!isGenerating() && reminder) {
      lull = setTimeout(end, LULL);
    }
  }

  // Unlike the generation events, this mark ignores dry runs, and is cleared however the reply ends.
  new MutationObserver(follow).observe(document.body, { attributeFilter: ["data-generating"] });
}

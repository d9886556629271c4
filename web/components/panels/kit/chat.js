/** Blocks that belong to whichever chat is open. */

import { fill } from "../../dom.js";
import { latestOnly, mounted } from "../../live.js";

/** @import {Child} from "../../dom.js" */
/** @import {Host} from "../../host.js" */

/**
 * It is built for one chat, and built anew when another is opened, so an edit never lands in the wrong one.
 * @param {Host} host
 * @param {(host: Host, chat: string) => Child} build `chat` is empty when none is open.
 */
export function perChat(host, build) {
  return mounted((element) => {
    /** @type {string | null | undefined} */
    let shown;
    function follow() {
      if (shown === host.chat()) return;
      shown = host.chat();
      fill(element, build(host, shown ?? ""));
    }
    const stop = host.onChange(follow);
    follow();
    return stop;
  });
}

/**
 * A word on the open chat. It stays empty when the service is away: the status line says that.
 * @param {Host} host
 * @param {(chat: string) => Promise<Child>} render
 */
export function glance(host, render) {
  async function load() {
    const chat = host.chat();
    return chat && render(chat).catch(() => null);
  }
  const refresh = latestOnly(load, (content) => fill(element, content));
  function start() {
    refresh();
    return host.onChange(refresh);
  }
  const element = mounted(start, { class: "lw-feedback lw-stack", role: "status" });
  return element;
}

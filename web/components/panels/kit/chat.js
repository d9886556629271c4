/** Blocks that belong to whichever chat is open. */

import { fill } from "../../dom.js";
import { latestOnly, mounted } from "../../live.js";

/** @import {Child} from "../../dom.js" */
/** @import {Host} from "../../host.js" */

/**
 * A block that is rebuilt when another chat is opened, so that an edit never lands in the wrong chat.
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
 * A short notice about the open chat. It stays empty while the service is down, which the status line reports.
 * @param {Host} host
 * @param {(chat: string) => Promise<Child>} render
 */
export function openChatNotice(host, render) {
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

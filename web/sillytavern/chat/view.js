/** Reading about the open chat from the service. */

import { ApiError } from "../../components/client.js";
import { latestOnly } from "../../components/live.js";

/** @import {Session} from "./index.js" */

/**
 * The service's view of the open chat, synced just now.
 * @param {Session} session
 * @returns {Promise<any>}
 */
export async function openChatView(session) {
  const wasOpen = session.openChat;
  await session.flush();
  if (!wasOpen || !session.state()) throw new ApiError({ code: "no_chat", message: "Open a chat first." });
  return session.state();
}

/**
 * Keeps something that is read from the service about the open chat up to date. `show` gets null at once when
 * another chat opens. While the service does not answer, what was last shown stays.
 * @template T
 * @param {Session} session
 * @param {(view: any) => Promise<T>} read
 * @param {(value: T | null) => void} show
 */
export function followOpenChat(session, read, show) {
  /** @type {string | null} */
  let shownChat = null;
  async function load() {
    const view = session.state();
    if (session.chat() !== shownChat) show(null);
    shownChat = session.chat();
    return view && read(view).catch(() => null); // the status line reports a service that is down
  }
  const refresh = latestOnly(load, (value) => value && show(value));
  session.onChange(refresh);
  refresh();
}

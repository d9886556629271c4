/** The question about deleted chats. It stands above the message box until it is answered. */

import { chatsToAskAbout, deletedChatsQuestion } from "../../components/deleted-chats.js";
import { fill, h } from "../../components/dom.js";
import { latestOnly } from "../../components/live.js";
import { session } from "../session.js";
import { deletions } from "../sync/deleted-chats.js";

export function installDeletionQuestion() {
  const element = h("div", { id: "lw-deletions", class: "lw-root" });
  /** @type {string[] | null} Null until this connection has been asked. */
  let shown = null;

  /** @param {string[] | null} ids */
  function show(ids) {
    if (JSON.stringify(ids) !== JSON.stringify(shown))
      fill(element, !!ids?.length && deletedChatsQuestion(session, ids));
    shown = ids;
  }
  const load = async () => (session.connected ? (await chatsToAskAbout(session.client)).map(({ id }) => id) : null);
  const refresh = latestOnly(load, show, () => show(null));

  deletions.subscribe(refresh);
  session.onChange(() => shown?.length && refresh());
  session.onStatus(() => (shown?.length === 0 && session.connected) || refresh());
  document.getElementById("form_sheld")?.before(element);
}

/** Regenerate and History on the entries in SillyTavern's lorebook editor, for books that the service knows. */

import { ApiError, path } from "../../components/client.js";
import { action, h } from "../../components/dom.js";
import { openEntryHistory } from "../../components/entry-history.js";
import { latestOnly } from "../../components/live.js";
import { openJobOptions } from "./job-options.js";

/** @import {Session} from "./index.js" */

/** @param {Session} session */
export function installEditorButtons(session) {
  const list = /** @type {HTMLElement} */ (document.getElementById("world_popup_entries_list"));
  const bareRows = () =>
    [...list.querySelectorAll(".world_entry[uid]")].filter((row) => !row.querySelector(".lw-entry-buttons"));

  async function load() {
    const book = document.querySelector("#world_editor_select option:checked")?.textContent ?? "";
    const wanted = book && session.connected && bareRows().length;
    // The service knows only the books that were shared with it.
    return { book, known: wanted ? await session.client.all(path`/books/${book}/regeneration`).catch(() => []) : [] };
  }

  const decorate = latestOnly(load, ({ book, known }) => {
    const byUid = new Map(known.map((entry) => [String(entry.uid), entry]));
    for (const row of bareRows()) {
      const entry = byUid.get(row.getAttribute("uid") ?? "");
      if (entry) row.querySelector(".inline-drawer-header")?.after(buttons(session, book, entry));
    }
  });

  new MutationObserver(decorate).observe(list, { childList: true });
  session.onChange(decorate);
}

/**
 * @param {Session} session
 * @param {string} book
 * @param {{uid: number, chat: string | null, possible: boolean}} entry
 */
function buttons(session, book, { uid, chat, possible }) {
  /** @type {(label: string, work: () => unknown) => HTMLElement} */
  const control = (label, work) =>
    action(session, label, () => {
      session.bookEdited(book); // SillyTavern tells of an edit only a second after it is made
      return session.flush().then(work);
    });
  return h(
    "div",
    { class: "lw-root lw-row lw-entry-buttons" },
    (possible || chat) && control("Regenerate", () => regenerate(session, book, uid)),
    control("History", () => openEntryHistory(session, { book, uid })),
  );
}

/**
 * @param {Session} session
 * @param {string} book
 * @param {number} uid
 */
async function regenerate(session, book, uid) {
  const route = path`/books/${book}/entries/${uid}`;
  const [entry, { reason, chat }] = await Promise.all(
    [route, `${route}/regeneration`].map((one) => session.client.get(one)),
  );
  if (reason) throw new ApiError(reason);
  const request = { kind: "regeneration", chat: chat ?? session.chat(), params: { book, uid } };
  if (await openJobOptions(session, `Regenerate “${entry.title}”`, request, { scene: entry.kind === "memory" })) {
    session.notify("Regenerating. The new text will wait for your review under Jobs.");
  }
}

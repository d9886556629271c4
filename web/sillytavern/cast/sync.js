/** Telling the service whose chat this is, and hearing from it which book each of them has. */

import { path } from "../../components/client.js";
import { tabCopy } from "../sync/lorebook-file.js";
import { context, isGenerating, lorebookCache } from "../tavern-api.js";
import { changedPlayers } from "./players.js";
import { sendRenamedCards } from "./renamed-cards.js";
import { booksOf, castChanges, castIn } from "./state.js";

/** @import {Client} from "../../components/client.js" */
/** @import {OpenChat} from "../sync/open-chat.js" */
/** @import {Cast, Member} from "./state.js" */

/** @type {(one: unknown, other: unknown) => boolean} */
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/**
 * @param {Client} client
 * @param {OpenChat} chat
 * @param {string} id The chat's id on the service.
 * @param {() => Promise<any>} [read] Gives the service's present copy.
 * @returns {Promise<import("./players.js").Players>} The service's copy.
 */
export async function syncCast(client, chat, id, read = () => client.get(path`/chats/${id}/cast`)) {
  await sendRenamedCards(client);
  await followRenames(client, booksOf(castIn(chat.metadata)?.members));
  const address = path`/chats/${id}/cast`;
  let view = await read();
  const changed = changedPlayers(chat, view);
  if (changed) view = await client.patch(address, changed);
  const chosen = castIn(chat.metadata)?.chosen;
  if (chosen && view.kind === "narrator") {
    /** @type {Member[]} */
    const members = view.members;
    const active = members.filter((one) => !one.retired && chosen.includes(one.id)).map((one) => one.id);
    view = await client.patch(address, { active });
  }
  await keep(chat, copyOf(view), chosen);
  return view;
}

/**
 * @param {{kind: "solo" | Cast["kind"], book: string | null, books: string[], members: Member[]}} view
 * @returns {Cast | undefined}
 */
function copyOf({ kind, book: main, books, members }) {
  if (kind === "solo") return undefined;
  /** @param {string | null} book The main book is everyone's, even if a member has been given it by mistake. */
  const own = (book) => (book && book !== main && books.includes(book) ? book : null);
  return {
    kind,
    members: members.map(({ id, name, book, retired, active }) => ({ id, name, book: own(book), retired, active })),
  };
}

/**
 * @param {OpenChat} chat
 * @param {Cast | undefined} cast
 * @param {string[] | undefined} sent
 */
async function keep(chat, cast, sent) {
  if (same(cast, castIn(chat.metadata))) return;
  function store() {
    const chosen = castIn(chat.metadata)?.chosen;
    // The user may have changed the cast meanwhile. The next sync sends that change.
    chat.metadata.lorewright_cast = cast && { ...cast, chosen: chosen === sent ? undefined : chosen };
    castChanges.emit();
  }
  // SillyTavern saves the chat when the reply is written.
  if (isGenerating()) store();
  else await chat.save(store);
}

/**
 * The new name of a member's renamed lorebook. The renamed book has the old name in its sync record.
 * @param {string} book
 */
export function newNameOf(book) {
  if (!booksOf(castIn()?.members).includes(book)) return undefined;
  return [...lorebookCache.keys()].find((name) => name !== book && tabCopy(name)?.lorewright?.book === book);
}

/**
 * @param {Client} client
 * @param {string[]} books
 */
async function followRenames(client, books) {
  /** @type {string[]} */
  const here = context().getWorldInfoNames();
  for (const book of books.filter((one) => !here.includes(one))) {
    const name = newNameOf(book);
    if (!name) continue;
    await client.patch(path`/books/${book}`, { name }).catch((error) => {
      if (!["book_exists", "book_not_found"].includes(error.code)) throw error;
    });
  }
}

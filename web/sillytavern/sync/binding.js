/** Keeping the chat's metadata and the service agreed on its Memory Book, under the keys that Memory Books uses. */

import { path } from "../../components/client.js";
import { context } from "../tavern-api.js";
import { readLorebook } from "./lorebook-file.js";

/** @import {Client} from "../../components/client.js" */
/** @import {ChatView} from "./identity.js" */
/** @import {OpenChat} from "./open-chat.js" */
/** @typedef {Record<string, any>} Metadata */

/**
 * @param {Metadata} metadata
 * @returns {string | null}
 */
export function namedBook(metadata) {
  return metadata.STMemoryBooks?.manualLorebook || metadata.world_info || null;
}

/** @param {Metadata} metadata */
export function withoutBook({ world_info, STMemoryBooks, ...rest }) {
  return { ...rest, STMemoryBooks: STMemoryBooks && { ...STMemoryBooks, manualLorebook: undefined } };
}

/**
 * Tells the service if the user has bound another lorebook in SillyTavern, or none, or has renamed this one.
 * @param {Client} client
 * @param {OpenChat} chat
 * @param {ChatView} view
 */
export async function sendBinding(client, chat, view) {
  const [{ mark }, book] = [chat, namedBook(chat.metadata)];
  if (!mark || book === mark.book) return;
  const here = context().getWorldInfoNames();
  if (book && !here.includes(book) && here.includes(view.book)) {
    mark.book = book; // a lorebook that is gone is no new choice: it was renamed while this chat was closed
    return;
  }
  if (book && view.book && (await wasRenamed(view.book, book))) {
    await client.patch(path`/books/${view.book}`, { name: book }).catch((error) => {
      if (error.code !== "book_exists") throw error;
    });
  }
  // Manual mode ignores the lorebook that is bound to the chat.
  if (view.settings.book_mode !== "manual") await client.patch(path`/chats/${view.id}`, { book });
  mark.book = book;
}

/**
 * Writes the service's book and boundary into the chat, so that the book reaches the prompt.
 * @param {OpenChat} chat
 * @param {ChatView} view
 */
export async function receiveBinding(chat, { book, highest_processed, settings }) {
  const { mark, metadata } = chat;
  if (!mark) return;
  if (highest_processed !== (mark.boundary ?? null)) {
    // The boundary matters only to a user who returns to Memory Books, so it can wait for the next save.
    mark.boundary = highest_processed;
    metadata.STMemoryBooks = { ...metadata.STMemoryBooks, highestMemoryProcessed: highest_processed ?? undefined };
  }
  if (book === namedBook(metadata)) return;
  const keepsLore = settings.book_mode === "manual" || (await isLoreBeside(metadata.world_info, book));
  if (keepsLore && !book && !metadata.STMemoryBooks?.manualLorebook) return;
  await chat.save(() => {
    const { metadata } = chat;
    if (namedBook(metadata) !== mark.book) return; // the user has just chosen one, which goes up next
    const manual = keepsLore || (metadata.STMemoryBooks?.manualLorebook && metadata.world_info !== book);
    metadata.STMemoryBooks = { ...metadata.STMemoryBooks, manualLorebook: (manual && book) || undefined };
    if (!manual) metadata.world_info = book ?? undefined;
    mark.book = namedBook(metadata);
    for (const icon of document.querySelectorAll(".chat_lorebook_button")) {
      icon.classList.toggle("world_set", Boolean(metadata.world_info));
    }
  });
}

/**
 * A chat has room for one lorebook. A Memory Book that had to go beside it joins each prompt here.
 * @param {Record<string, Record<string, any>[]>} lore SillyTavern's lists of the entries to scan.
 */
export async function addManualBook(lore) {
  const { chatMetadata, loadWorldInfo } = context();
  const world = chatMetadata.lorewright && chatMetadata.STMemoryBooks?.manualLorebook;
  if (!world || Object.values(lore).some((entries) => entries.some((entry) => entry.world === world))) return;
  const { entries = {} } = (await loadWorldInfo(world)) ?? {};
  lore.chatLore.push(...Object.values(entries).map((entry) => ({ ...entry, world })));
}

/**
 * Whether the chat's lorebook is the user's own lore, which the story would lose if `book` took its place.
 * @param {string | undefined} bound
 * @param {string | null} book
 */
async function isLoreBeside(bound, book) {
  if (!bound || bound === book) return false;
  const lore = Object.values((await readLorebook(bound)).entries);
  const carried = new Set(Object.values(book ? (await readLorebook(book)).entries : {}).map((entry) => entry.content));
  return !lore.some((entry) => entry.stmemorybooks) && lore.some((entry) => !carried.has(entry.content));
}

/**
 * @param {string} from
 * @param {string} to
 */
async function wasRenamed(from, to) {
  return !context().getWorldInfoNames().includes(from) && (await readLorebook(to)).lorewright?.book === from;
}

/** Which of the service's chats the open one is: itself, itself renamed, a copy of another, or new. */

import { ApiError, path } from "../../components/client.js";
import { namedBook } from "./binding.js";
import { samePlace, stillExists } from "./open-chat.js";

/** @import {Client} from "../../components/client.js" */
/** @import {OpenChat} from "./open-chat.js" */

/**
 * @typedef {object} ChatView
 * @property {string} id
 * @property {number} revision
 * @property {string | null} integrity
 * @property {number} message_count
 * @property {number | null} highest_processed
 * @property {string | null} parent
 * @property {string | null} continues
 * @property {"ask" | "kept" | null} deleted_in_sillytavern
 * @property {string | null} book
 * @property {string[]} books The main one and its characters'.
 * @property {{start: number, end: number}[]} gaps
 * @property {{book: string, uid: number}[]} stale
 * @property {{old: string, new: string}[]} renames
 * @property {Record<string, any>} settings
 * @property {Record<string, any>} own_settings
 * @property {{backlog: import("../../components/jobs/backlog.js").Backlog | null}} automation
 *
 * @typedef {{id: string, view: ChatView | null}} Identity `view` is null until the service has the chat.
 */

/**
 * Finds the open chat's id on the service, and saves that id in the chat's metadata.
 * @param {Client} client
 * @param {OpenChat} chat
 * @param {(id: string) => Promise<ChatView>} viewOf
 * @returns {Promise<Identity>}
 */
export async function identify(client, chat, viewOf) {
  const { mark, place } = chat;
  const marked = mark ? await viewOf(mark.id).catch(unlessNotFound) : null;
  const sameStory = marked?.integrity === chat.integrity;
  if (mark && samePlace(mark, place) && (sameStory || !marked)) return { id: mark.id, view: marked };

  // A branch has an integrity id of its own. An imported copy does not, but unlike a rename it leaves the original.
  if (mark && sameStory && !(await stillExists(mark))) {
    const { id } = await availableChatId(client, chat, (view) => view.id === mark.id);
    const view = await client.patch(path`/chats/${mark.id}`, { id });
    await chat.save(() => Object.assign(chat.metadata, { lorewright: { ...mark, ...place, id } }));
    return { id, view };
  }

  const { id, view } = await availableChatId(
    client,
    chat,
    (view) => view.integrity === chat.integrity && view.id !== mark?.id,
  );
  const parent = view || samePlace(mark, place) ? undefined : mark?.id;
  await chat.save(() => {
    chat.metadata.lorewright = { ...place, id, parent, book: namedBook(chat.metadata) };
  });
  return { id, view };
}

/**
 * An id for the chat: its file name, which Memory Books' entries use, with a suffix if another chat has that id.
 * @param {Client} client
 * @param {OpenChat} chat
 * @param {(view: ChatView) => boolean} isThisChat
 * @returns {Promise<Identity>}
 */
async function availableChatId(client, { place, ownerName }, isThisChat) {
  for (let taken = 0; ; taken++) {
    const id = taken ? `${place.file} (${ownerName.slice(0, 30)}${taken > 1 ? ` ${taken}` : ""})` : place.file;
    const view = await client.get(path`/chats/${id}`).catch(unlessNotFound);
    if (!view || isThisChat(view)) return { id, view };
  }
}

/** @param {unknown} error Null stands for a chat that the service does not have. Any other error is thrown again. */
export function unlessNotFound(error) {
  if (error instanceof ApiError && error.code === "chat_not_found") return null;
  throw error;
}

/**
 * Telling the service of chats that were deleted in SillyTavern.
 *
 * SillyTavern names only the file, which another card's chat may share. So each chat of that name is looked for, and
 * only one that is gone counts. Deletions wait in SillyTavern's settings until the service has been told.
 */

import { path } from "../../components/client.js";
import { emitter } from "../../components/host.js";
import { ownSettings, saveOwnSettings } from "../tavern-api.js";
import { savedMessages, stillExists } from "./open-chat.js";

/**
 * @import {Client} from "../../components/client.js"
 * @import {OpenChat, Place} from "./open-chat.js"
 * @import {ChatView} from "./identity.js"
 */

const RENAMES_KEPT = 100;

/** Fires when the service has been told of a deletion. */
export const deletions = emitter();

/** @returns {string[]} */
const pendingFiles = () => ownSettings().deletedChats ?? [];

/**
 * The service hears of a rename only when the chat is next opened, and it may be deleted before that.
 * @returns {{owner: string, from: string, to: string}[]}
 */
const renames = () => ownSettings().renamedChats ?? [];

/** @param {string} file */
export function noteDeletedChat(file) {
  saveOwnSettings({ deletedChats: [...pendingFiles(), String(file)] });
}

/** @param {{avatarId?: string, groupId?: string, oldFileName: string, newFileName: string}} rename */
export function noteRenamedChat({ avatarId, groupId, oldFileName, newFileName }) {
  const [from, to] = [oldFileName, newFileName].map((name) => name.replace(/\.jsonl$/, ""));
  saveOwnSettings({ renamedChats: [...renames(), { owner: groupId || avatarId, from, to }].slice(-RENAMES_KEPT) });
}

/** @param {Client} client */
export async function sendDeletedChats(client) {
  const files = pendingFiles();
  if (!files.length) return;
  for (const { id, place, deleted_in_sillytavern } of await client.all("/chats")) {
    const places = place && !deleted_in_sillytavern ? withNewName(place) : [];
    if (!places.some(({ file }) => files.includes(file))) continue;
    if ((await Promise.all(places.map(hasFile))).includes(true)) continue;
    await client.patch(path`/chats/${id}`, { deleted_in_sillytavern: "ask" });
  }
  saveOwnSettings({ deletedChats: pendingFiles().slice(files.length) });
  deletions.emit();
}

/**
 * A chat that is put back from a backup is no longer deleted.
 * @type {(client: Client, chat: OpenChat, view: ChatView) => Promise<void>}
 */
export async function sendRestoredChat(client, { place }, { id, deleted_in_sillytavern }) {
  if (!deleted_in_sillytavern || !(await hasFile(place))) return;
  await client.patch(path`/chats/${id}`, { deleted_in_sillytavern: null });
  deletions.emit();
}

/** @param {Place} place */
function withNewName(place) {
  let { file } = place;
  for (const { owner, from, to } of renames()) if (owner === place.owner && from === file) file = to;
  return file === place.file ? [place] : [place, { ...place, file }];
}

/**
 * A deleted group stays in the page's list for a moment, so the server is asked.
 * @param {Place} place
 */
const hasFile = async (place) => (place.group ? (await savedMessages(place)).length > 0 : stillExists(place));

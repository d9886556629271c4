/** A lorebook's two copies in SillyTavern: its file, and this tab's own, from which prompts are built. */

import { ApiError } from "../../components/client.js";
import { context, hash, lorebookCache, postToTavern } from "../tavern-api.js";
import { editsIn } from "./sync-record.js";

/** @import {Lorebook} from "./sync-record.js" */

/**
 * A book that does not exist reads as an empty one.
 * @param {string} name
 * @returns {Promise<Lorebook>}
 */
export async function readLorebook(name) {
  return { entries: {}, ...(await postToTavern("/worldinfo/get", { name })) };
}

/**
 * The tab's copy itself, where the cache's own `get` makes a clone. After an edit it is the very object that the
 * lorebook editor works on, so what is written into it survives the editor's next save.
 * @param {string} name
 * @returns {Lorebook | undefined}
 */
export function tabCopy(name) {
  return Map.prototype.get.call(lorebookCache, name);
}

/**
 * Whether the tab's copy has edits that the service lacks. SillyTavern announces an edit only a second later.
 * @param {string | null} name
 */
export function hasUnsentEdits(name) {
  const copy = name ? tabCopy(name) : undefined;
  return copy?.lorewright?.book === name && editsIn(copy.entries, copy.lorewright, hash).length > 0;
}

/**
 * The tab's copy, if it has one that has not received `revision`.
 * @param {string} name
 * @param {number} revision
 */
export function olderTabCopy(name, revision) {
  const copy = tabCopy(name);
  return (copy?.lorewright?.revision ?? 0) < revision ? copy : undefined;
}

/**
 * Writes a lorebook's file. `saveWorldInfo` would hide failures, and cancel the pending save of any other book.
 * @param {string} name
 * @param {Lorebook} book
 */
export async function writeLorebook(name, book) {
  await postToTavern("/worldinfo/edit", { name, data: book });
  const { lorewright } = await readLorebook(name);
  if (!lorewright) {
    throw new ApiError({
      code: "lorebook_not_saved",
      message: `SillyTavern did not save the lorebook “${name}”.`,
      hint: "Its console may say why. Lorewright will try again.",
    });
  }
  if (!context().getWorldInfoNames().includes(name)) await context().updateWorldInfoList();
}

/** A lorebook's two copies in SillyTavern: its file, and this tab's own, from which prompts are built. */

import { ApiError } from "../../components/client.js";
import { context, lorebookCache, postToTavern } from "../tavern-api.js";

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

/**
 * Redraws the lorebook editor once the user has left its fields, because redrawing closes every open entry.
 * @param {string} name
 */
export function refreshEditor(name) {
  const field = document.querySelector("#world_popup_entries_list :is(input, textarea, select):focus");
  if (field) field.addEventListener("blur", () => setTimeout(refreshEditor, 500, name), { once: true });
  else context().reloadWorldInfoEditor(name);
}

/** SillyTavern's lorebook editor, when entries change under it. Its fields keep the text that they were drawn with. */

import { context, hash, toast } from "../tavern-api.js";
import { movedCaret } from "./caret.js";
import { tabCopy } from "./lorebook-file.js";
import { fingerprint } from "./sync-record.js";

/** @import {Edit, Lorebook} from "./sync-record.js" */

const IN_USE = `#world_popup_entries_list :is(input, textarea, select):focus,
  dialog[open] textarea[data-for^="world_entry_content"]`;
const REDRAW_DELAY = 500;

/** @type {Set<string>} The books whose editor is redrawn once the user leaves its fields. */
const awaitingRedraw = new Set();

/** @param {string} name */
const isShown = (name) => document.querySelector("#world_editor_select option:checked")?.textContent === name;

/**
 * An open entry's text box, and its enlarged copy if that is open.
 * @param {string} uid
 * @returns {HTMLTextAreaElement[]}
 */
function textBoxes(uid) {
  const id = `world_entry_content_${Number(uid)}`;
  return [...document.querySelectorAll(`#${id}, textarea[data-for="${id}"]`)].filter(
    (box) => box instanceof HTMLTextAreaElement,
  );
}

/**
 * Replaces the tab's copy of a book with what a sync has made of it. Where the editor goes on showing an older text,
 * the copy notes that text's revision, and whatever is typed next is sent as an edit of that revision.
 * @param {string} name
 * @param {Lorebook} live
 * @param {Lorebook} next
 * @param {Edit[]} sent The edits that `next` already contains.
 */
export function replaceUnderEditor(name, live, next, sent) {
  const { entries: before, lorewright: record } = live;
  Object.assign(live, structuredClone(next));
  if (!isShown(name) || !record || !live.lorewright) return;
  for (const [uid, { content, comment }] of Object.entries(live.entries)) {
    const base = record.shown?.[uid] ?? record.received[uid]?.[0];
    const [boxes, isNews] = [textBoxes(uid), before[uid]?.content !== content];
    if (base === undefined || !(isNews || record.shown?.[uid]) || boxes[0]?.value === content) continue;
    // Only after typing is the editor known to work on `live` rather than on a clone with its own, older record.
    if (boxes.length && sent.some((edit) => edit.uid === Number(uid) && edit.entry?.content === boxes[0].value)) {
      for (const box of boxes) showText(box, content);
      toast(`“${comment}” was updated while you typed. The editor now shows both changes.`);
      continue;
    }
    live.lorewright.shown = { ...live.lorewright.shown, [uid]: base };
    if (!boxes.length || !isNews) continue;
    const then = document.querySelector(IN_USE) ? "What you type is merged with the update." : "Open it again to see.";
    toast(`“${comment}” was updated while you had it open. ${then}`);
  }
}

/**
 * @param {HTMLTextAreaElement} box
 * @param {string} text
 */
function showText(box, text) {
  const [{ scrollTop }, caret] = [box, movedCaret(box.value, text, box.selectionEnd)];
  box.value = text;
  box.setSelectionRange(caret, caret);
  box.scrollTop = scrollTop;
}

/**
 * Redraws the editor once the user has left its fields, because redrawing closes every open entry.
 * @param {string} name
 */
export function refreshEditor(name) {
  if (awaitingRedraw.has(name)) return;
  if (isShown(name) && document.querySelector(IN_USE)) {
    awaitingRedraw.add(name);
    setTimeout(() => awaitingRedraw.delete(name) && refreshEditor(name), REDRAW_DELAY);
    return;
  }
  const { entries = {}, lorewright: record } = tabCopy(name) ?? {};
  for (const uid of Object.keys(record?.shown ?? {})) {
    const isEdited = fingerprint(entries[uid], hash) !== record?.received[uid]?.[1];
    if (!isEdited) delete record?.shown?.[uid];
  }
  context().reloadWorldInfoEditor(name);
}

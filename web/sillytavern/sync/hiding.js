/** Hiding and unhiding the messages that the service names. The next sync is what tells it that this is done. */

import { ApiError } from "../../components/client.js";
import { context, deviceStore } from "../tavern-api.js";
import { namedBook } from "./binding.js";
import { forkIn } from "./fork.js";
import { hiddenMessages, hidingChanges, tellsOfLater, UNHIDDEN } from "./hiding-rules.js";
import { tabCopy } from "./lorebook-file.js";
import { savedMessages, storyPrints } from "./open-chat.js";

/**
 * @import {Range} from "../../components/client.js"
 * @import {Fork, HiddenMessage, HidingChange} from "./hiding-rules.js"
 * @import {OpenChat} from "./open-chat.js"
 * @import {Lorebook} from "./sync-record.js"
 * @typedef {{book: string | null, messages: HiddenMessage[]}} HidingRecord What our hiding rested on at the last sync.
 */

/** @type {(workspace: unknown, id: unknown) => string} */
const recordKey = (workspace, id) => JSON.stringify(["hiding", workspace, id]);

/**
 * Keeps on this device which memory covers each hidden message. The positions must be this tab's.
 * @param {OpenChat} chat
 * @param {string} workspace
 * @param {(Range & {uid: number})[]} covered
 */
export function recordHiding({ messages, metadata, mark }, workspace, covered) {
  const hidden = covered.length ? hiddenMessages(covered, messages, storyPrints(messages)) : [];
  return deviceStore.set(recordKey(workspace, mark?.id), { book: namedBook(metadata), messages: hidden });
}

/**
 * The hiding and unhiding that edits to the messages and the book call for, judged without the service.
 * A branch that still has its parent's book gets back all that we hid.
 * @param {OpenChat} chat
 * @param {string | undefined} workspace
 * @returns {Promise<HidingChange[]>}
 */
export async function changesByRecord(chat, workspace) {
  const [fork, book] = [forkIn(chat.metadata), namedBook(chat.metadata)];
  /** @type {HidingRecord | null} */
  const record = await deviceStore.get(recordKey(workspace, fork?.parent ?? chat.mark?.id));
  if (!record?.messages.length && !fork) return [];
  /** @type {Partial<Lorebook>} */
  const { entries = {} } = (book && (tabCopy(book) ?? (await context().loadWorldInfo(book)))) || {};
  const { messages } = chat;
  const prints = storyPrints(messages);
  const known =
    record?.messages ?? hiddenMessages(fork ? withheldRanges(entries, fork, prints.length) : [], messages, prints);
  return hidingChanges(known, messages, prints, !fork && record?.book === book ? entries : {});
}

/**
 * The branch's part of each memory that is withheld from it. A device that never synced the parent knows no more.
 * @param {Lorebook["entries"]} entries
 * @param {Fork} fork
 * @param {number} length
 */
function withheldRanges(entries, fork, length) {
  const book = Object.values(entries);
  return book
    .filter((entry) => entry.STMB_start >= 0 && (entry.disable || tellsOfLater(entry, book, fork)))
    .map(({ uid, STMB_start, STMB_end }) => ({ uid, start: STMB_start, end: Math.min(STMB_end, length - 1) }));
}

/**
 * Applies `changesByRecord` for a reply, which SillyTavern then saves them with.
 * @param {OpenChat} chat
 * @param {string | undefined} workspace
 */
export async function hideByRecord(chat, workspace) {
  for (const { at, hidden } of await changesByRecord(chat, workspace)) setHidden(chat, at, hidden);
}

/**
 * @param {OpenChat} chat
 * @param {{hide: Range[], unhide: Range[]}} ranges
 * @param {() => boolean} stillTrue Whether the positions still mean the same messages.
 * @returns {Promise<boolean>} False if they no longer did.
 */
export async function applyHiding(chat, { hide, unhide }, stillTrue) {
  const wanted = [...positions(hide, true), ...positions(unhide, false)];
  if (!wanted.length) return stillTrue();
  let applied = false;
  await chat.save(() => {
    applied = stillTrue();
    if (applied) for (const { at, hidden } of wanted) setHidden(chat, at, hidden);
  });
  if (!applied) return false;
  context().swipe.refresh();

  // A save can fail silently. Reporting it as done would make the next reload look like the user's own unhiding.
  const { length } = chat.messages;
  const saved = await savedMessages(chat.place).catch(() => []);
  const unsaved = wanted.filter(({ at, hidden }) => Boolean(saved[at]?.is_system) !== hidden);
  if (!unsaved.length || chat.messages.length !== length) return true;
  for (const { at, hidden } of unsaved) {
    setHidden(chat, at, !hidden);
    if (!saved[at]?.[UNHIDDEN]) delete chat.messages[at][UNHIDDEN];
  }
  throw new ApiError({
    code: "chat_not_saved",
    message: "SillyTavern did not save the chat, so no messages were hidden or unhidden.",
    hint: "Its console may say why. Lorewright will try again.",
  });
}

/**
 * @param {Range[]} ranges
 * @param {boolean} hidden
 */
function* positions(ranges, hidden) {
  for (const { start, end } of ranges) for (let at = start; at <= end; at++) yield { at, hidden };
}

/**
 * What `/hide` does, without its save of the whole chat for every range.
 * @param {OpenChat} chat
 * @param {number} at
 * @param {boolean} hidden
 */
function setHidden(chat, at, hidden) {
  const message = chat.messages[at];
  message.is_system = hidden;
  if (hidden) delete message[UNHIDDEN];
  else message[UNHIDDEN] = true;
  document.querySelector(`#chat .mes[mesid="${at}"]`)?.setAttribute("is_system", String(hidden));
}

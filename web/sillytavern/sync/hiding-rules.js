/** Which messages and entries a prompt may hold when the service cannot be asked. Nothing here touches SillyTavern. */

/**
 * @import {Range} from "../../components/client.js"
 * @import {Message} from "./open-chat.js"
 * @import {Entry, Lorebook} from "./sync-record.js"
 *
 * @typedef {object} HiddenMessage One of the messages that are hidden while a memory covers them.
 * @property {number} print Its story fingerprint when the memory covered it.
 * @property {unknown} sent
 * @property {number[] | null} uids The memories that cover it. Null if the user hid it, and it has the date of ours.
 *
 * @typedef {{at: number, hidden: boolean}} HidingChange
 * @typedef {{parent: string, shared: number}} Fork A branch has the first `shared` messages of the chat `parent`.
 */

/** The field that marks a message as unhidden by us. Without it, the service would take that for the user's choice. */
export const UNHIDDEN = "lorewright_unhidden";

const CHECKPOINT = /^STMB_.+_lastMsgId$/;
const BUILT_UP = /(\[STMB Clip\]|\(STMB \w+\))\s*$/;

/**
 * @param {(Range & {uid: number})[]} covered
 * @param {Message[]} messages
 * @param {number[]} prints
 * @returns {HiddenMessage[]}
 */
export function hiddenMessages(covered, messages, prints) {
  /** @type {Map<number, number[]>} */
  const uidsAt = new Map();
  for (const { start, end, uid } of covered) {
    for (let at = start; at <= end; at++) uidsAt.set(at, [...(uidsAt.get(at) ?? []), uid]);
  }
  // An edited message is recognised by its date, which older chats give only to the minute.
  const dates = new Set([...uidsAt.keys()].map((at) => messages[at].send_date));
  return messages.flatMap(({ send_date: sent, is_system }, at) =>
    uidsAt.has(at) || (is_system && dates.has(sent)) ? [{ print: prints[at], sent, uids: uidsAt.get(at) ?? null }] : [],
  );
}

/**
 * Unhides the messages that were edited or whose memories are not in use, and hides again those that we had unhidden.
 * @param {HiddenMessage[]} known
 * @param {Message[]} messages
 * @param {number[]} prints
 * @param {Lorebook["entries"]} entries
 * @returns {HidingChange[]}
 */
export function hidingChanges(known, messages, prints, entries) {
  const [byPrint, present] = [new Map(known.map((one) => [one.print, one])), new Set(prints)];
  const editedDates = new Set(known.filter(({ print, uids }) => uids && !present.has(print)).map(({ sent }) => sent));
  return messages.flatMap((message, at) => {
    const one = byPrint.get(prints[at]);
    if (one ? !one.uids : !editedDates.has(message.send_date)) return [];
    const hidden = Boolean(one?.uids?.some((uid) => reachesThePrompt(entries[uid], entries)));
    const isDue = hidden ? !message.is_system && message[UNHIDDEN] : message.is_system && !message[UNHIDDEN];
    return isDue ? [{ at, hidden }] : [];
  });
}

/**
 * Whether a memory is in use, directly or through the summary that it was disabled for.
 * @param {Entry | undefined} entry
 * @param {Lorebook["entries"]} entries
 */
function reachesThePrompt(entry, entries) {
  const seen = new Set();
  for (let one = entry; one?.stmemorybooks && !seen.has(one); ) {
    if (!one.disable) return true;
    seen.add(one);
    one = entries[one.disabledBySummaryId ?? one.disabledByArcId];
  }
  return false;
}

/**
 * Whether an entry of the parent's book may tell of messages that a branch lacks. A clip or a tracker that does not
 * say what it has read may.
 * @param {Entry} entry
 * @param {Entry[]} book
 * @param {Fork} fork
 * @param {Set<Entry>} [seen]
 * @returns {boolean}
 */
export function tellsOfLater(entry, book, fork, seen = new Set()) {
  if (seen.has(entry)) return false;
  seen.add(entry);
  if (entry.stmbSummary || entry.stmbArc || entry.type === "arc") {
    /** @type {(Entry | undefined)[]} */
    const parts = [entry.stmbSourceEntryUids ?? []].flat().map((uid) => book.find((one) => one.uid === Number(uid)));
    return !parts.length || parts.some((part) => !part || tellsOfLater(part, book, fork, seen));
  }
  const chat = entry.STMB_chatId ?? entry.STMB_sidePromptRegeneration?.chatId;
  if (entry.stmemorybooks && chat && chat !== fork.parent) return false; // it is from an earlier chat of the story
  const ends = Object.keys(entry).filter((name) => name === "STMB_end" || CHECKPOINT.test(name));
  return ends.length ? ends.some((name) => entry[name] >= fork.shared) : BUILT_UP.test(entry.comment ?? "");
}

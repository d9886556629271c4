/** The changes that turn the chat that was last sent into the present one. Nothing here touches SillyTavern. */

import { UNHIDDEN } from "./hiding-rules.js";

/**
 * @import {Message} from "./open-chat.js"
 *
 * @typedef {{op: "splice", at: number, delete: number, messages: Message[]}} Splice
 * @typedef {{op: "flags", start: number, end: number, hidden: boolean, unhidden: boolean}} Flags
 *
 * @typedef {object} Hunk A stretch of the old chat, and the stretch of the new one that replaces it. Ends are exclusive.
 * @property {number} oldStart
 * @property {number} oldEnd
 * @property {number} start
 * @property {number} end
 */

/** A message that goes and one that comes this near to it may be one message, moved and edited at once. */
const NEAR = 5;

/**
 * A splice for each stretch whose text changed, and then flags for the other messages that were hidden or unhidden.
 * The service works out which message in a splice is which.
 * @param {number[]} before The old chat's fingerprints.
 * @param {number[]} after The fingerprints of `messages`.
 * @param {Message[]} messages
 * @returns {(Splice | Flags)[]}
 */
export function changesBetween(before, after, messages) {
  const [oldTexts, texts] = [before.map(Math.abs), after.map(Math.abs)];
  const hunks = withMovesJoined(hunksBetween(oldTexts, texts), oldTexts, texts);
  /** @type {Splice[]} */
  const splices = hunks.map(({ oldStart, oldEnd, start, end }) => ({
    op: "splice",
    at: start,
    delete: oldEnd - oldStart,
    messages: messages.slice(start, end),
  }));
  return [...splices, ...flagsFor(toggledOutside(hunks, before, after), messages)];
}

/**
 * After a difference, the two chats are taken to agree again at the first new message that the old chat still has.
 * @param {number[]} before
 * @param {number[]} after
 * @returns {Hunk[]}
 */
function hunksBetween(before, after) {
  let [old, at, oldLength, length] = [0, 0, before.length, after.length];
  while (old < oldLength && at < length && before[old] === after[at]) [old, at] = [old + 1, at + 1];
  while (old < oldLength && at < length && before[oldLength - 1] === after[length - 1]) {
    [oldLength, length] = [oldLength - 1, length - 1];
  }
  const nextOld = positionFinder(before, old, oldLength);
  const hunks = [];
  for (; old < oldLength || at < length; [old, at] = [old + 1, at + 1]) {
    const [oldStart, start] = [old, at];
    while (at < length && nextOld(after[at], old) === undefined) at++;
    old = (at < length ? nextOld(after[at], old) : undefined) ?? oldLength;
    if (old > oldStart || at > start) hunks.push({ oldStart, oldEnd: old, start, end: at });
  }
  return hunks;
}

/**
 * Makes a function that finds a fingerprint's first position from `from` on. `from` must never go back.
 * @type {(prints: number[], start: number, end: number) => (print: number, from: number) => number | undefined}
 */
function positionFinder(prints, start, end) {
  /** @type {Map<number, number[]>} The last position first. */
  const positions = new Map();
  for (let at = end - 1; at >= start; at--) {
    if (!positions.get(prints[at])?.push(at)) positions.set(prints[at], [at]);
  }
  return (print, from) => {
    const left = positions.get(print) ?? [];
    while (left[left.length - 1] < from) left.pop();
    return left.at(-1);
  };
}

/**
 * A message keeps its id only within one splice, so the hunk that it leaves is joined with the one that it enters.
 * @type {(hunks: Hunk[], before: number[], after: number[]) => Hunk[]}
 */
function withMovesJoined(hunks, before, after) {
  /** @type {(list: (hunk: Hunk) => number[]) => Map<number, number>} */
  const lastHunkWith = (list) => new Map(hunks.flatMap((hunk, index) => list(hunk).map((print) => [print, index])));
  const removed = (/** @type {Hunk} */ hunk) => before.slice(hunk.oldStart, hunk.oldEnd);
  const added = (/** @type {Hunk} */ hunk) => after.slice(hunk.start, hunk.end);
  const growth = (/** @type {Hunk} */ hunk) => hunk.end - hunk.start - (hunk.oldEnd - hunk.oldStart);
  const [lastRemoving, lastAdding] = [lastHunkWith(removed), lastHunkWith(added)];
  /** @type {Hunk[]} */
  const joined = [];
  let reach = -1;
  for (const [index, hunk] of hunks.entries()) {
    const previous = hunks[index - 1];
    const mayBeMoved = previous && hunk.start - previous.end <= NEAR && growth(previous) * growth(hunk) < 0;
    if (index <= reach || mayBeMoved) Object.assign(joined[joined.length - 1], { oldEnd: hunk.oldEnd, end: hunk.end });
    else joined.push({ ...hunk });
    for (const print of removed(hunk)) reach = Math.max(reach, lastAdding.get(print) ?? -1);
    for (const print of added(hunk)) reach = Math.max(reach, lastRemoving.get(print) ?? -1);
  }
  return joined;
}

/**
 * The positions in the new chat at which only the hiding has changed.
 * @param {Hunk[]} hunks
 * @param {number[]} before
 * @param {number[]} after
 */
function* toggledOutside(hunks, before, after) {
  let [old, at] = [0, 0];
  for (const { start, end, oldEnd } of [...hunks, { start: after.length, end: 0, oldEnd: 0 }]) {
    for (; at < start; old++, at++) if (before[old] !== after[at]) yield at;
    [old, at] = [oldEnd, end];
  }
}

/** @type {(positions: Iterable<number>, messages: Message[]) => Flags[]} */
function flagsFor(positions, messages) {
  /** @type {Flags[]} */
  const ranges = [];
  for (const at of positions) {
    const [hidden, unhidden, last] = [Boolean(messages[at].is_system), Boolean(messages[at][UNHIDDEN]), ranges.at(-1)];
    if (last?.end === at - 1 && last.hidden === hidden && last.unhidden === unhidden) last.end = at;
    else ranges.push({ op: "flags", start: at, end: at, hidden, unhidden });
  }
  return ranges;
}

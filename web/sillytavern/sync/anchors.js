/** Finding a range of messages again after others were added or deleted. Nothing here touches SillyTavern. */

/**
 * @import {Range} from "../../components/client.js"
 * @import {Hash} from "./fingerprints.js"
 * @typedef {Range & {first: number, run: number}} Anchor With the fingerprint of its first message, and of all.
 */

/** @type {(range: Range, at: number, prints: number[], hash: Hash) => number} */
const runHash = ({ start, end }, at, prints, hash) => hash(String(prints.slice(at, at + end - start + 1)));

/**
 * @template {Range} T
 * @param {T} range
 * @param {number[]} prints
 * @param {Hash} hash
 * @returns {T & Anchor}
 */
export function anchorRange(range, prints, hash) {
  return { ...range, first: prints[range.start], run: runHash(range, range.start, prints, hash) };
}

/**
 * Where the anchor's messages start now, or -1 if any of them has changed.
 * @type {(anchor: Anchor, prints: number[], hash: Hash) => number}
 */
export function startOf(anchor, prints, hash) {
  /** @param {number} at */
  const isAt = (at) => prints[at] === anchor.first && runHash(anchor, at, prints, hash) === anchor.run;
  return isAt(anchor.start) ? anchor.start : prints.findIndex((_, at) => isAt(at));
}

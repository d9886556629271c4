/** A turn's blocks, item by item with what each rests on. Nothing here touches SillyTavern. */

import { anchorRange, startOf } from "../sync/anchors.js";

/**
 * @import {Anchor} from "../sync/anchors.js"
 * @import {Hash} from "../sync/fingerprints.js"
 * @import {EntryName} from "./entry-placement.js"
 * @import {Block} from "./injection.js"
 *
 * @typedef {{line: string, fact: string | null, mark: string | null, entry?: EntryName | null}} Item
 * @typedef {Item & {anchors: Anchor[], entryPrint?: number}} SavedItem
 * @typedef {(entry: EntryName) => number} EntryPrint
 * @typedef {{tier: string, before: string, after: string}} Frame
 * @typedef {Block & {sections: (Frame & {items: (Item & {messages: number[][]})[]})[]}} ReceivedBlock
 * @typedef {Block & {sections?: (Frame & {items: SavedItem[]})[]}} SavedBlock Release 0.1.0 saved no sections.
 */

/**
 * Ties each item to its messages and its lorebook entry. A repair note is for one reply only, and is left out.
 * @param {ReceivedBlock[]} blocks
 * @param {number[]} prints The story fingerprints of the messages that the service had.
 * @param {Hash} hash
 * @param {EntryPrint} entryPrint
 * @returns {SavedBlock[]}
 */
export function anchorBlocks(blocks, prints, hash, entryPrint) {
  const saved = blocks.map((block) => ({
    ...block,
    sections: (block.sections ?? [])
      .filter(({ tier }) => tier !== "repair")
      .map((section) => ({
        ...section,
        items: section.items.map(({ messages, ...item }) => ({
          ...item,
          anchors: messages.map(([start, end]) => anchorRange({ start, end }, prints, hash)),
          entryPrint: item.entry ? entryPrint(item.entry) : undefined,
        })),
      })),
  }));
  return keepItems(saved, () => true);
}

/**
 * The blocks, written again with only some of their items. An emptied section loses its heading too.
 * @param {SavedBlock[]} blocks
 * @param {(item: SavedItem) => boolean} isKept
 * @returns {SavedBlock[]}
 */
export function keepItems(blocks, isKept) {
  return blocks.flatMap((block) => {
    if (!block.sections) return [block];
    const sections = block.sections
      .map((section) => ({ ...section, items: section.items.filter(isKept) }))
      .filter(({ items }) => items.length);
    const texts = sections.map(({ before, items, after }) => before + items.map(({ line }) => line).join("\n") + after);
    return sections.length ? [{ ...block, sections, text: texts.join("\n\n") }] : [];
  });
}

/** @type {(blocks: SavedBlock[]) => SavedItem[]} */
export const itemsOf = (blocks) => blocks.flatMap(({ sections = [] }) => sections.flatMap(({ items }) => items));

/**
 * Makes a test of whether all of an item's messages are still in the chat, and they and its entry say what they said.
 * @type {(prints: number[], hash: Hash, entryPrint: EntryPrint) => (item: SavedItem) => boolean}
 */
export const isSupportedBy = (prints, hash, entryPrint) => (item) =>
  item.anchors.every((one) => startOf(one, prints, hash) >= 0) &&
  (!item.entry || entryPrint(item.entry) === item.entryPrint);

/**
 * The entries that the blocks still tell, of those that they told when they were saved.
 * @type {(blocks: SavedBlock[], told: EntryName[]) => EntryName[]}
 */
export const toldBy = (blocks, told) =>
  told.filter(({ book, uid }) => itemsOf(blocks).some(({ entry }) => entry?.book === book && entry.uid === uid));

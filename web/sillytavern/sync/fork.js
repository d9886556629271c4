/** A branch until its own books arrive. It is still bound to its parent's, which go on beyond the branch's end. */

import { context } from "../tavern-api.js";
import { tellsOfLater } from "./hiding-rules.js";
import { samePlace } from "./open-chat.js";

/** @import {Fork} from "./hiding-rules.js" */
/** @import {OpenChat} from "./open-chat.js" */

/**
 * @param {Record<string, any>} [metadata]
 * @returns {(Fork & {integrity: string}) | undefined}
 */
export const forkIn = (metadata = context().chatMetadata) => metadata.lorewright_fork;

/**
 * Notes how long a new branch is, since SillyTavern does not. The note is saved with the branch's next message.
 * @param {OpenChat} chat It has just been opened.
 */
export function noteFork({ mark, metadata, place, integrity }) {
  const earlier = forkIn(metadata);
  if (!mark || samePlace(mark, place) || earlier?.integrity === integrity) return;
  if (!earlier && metadata.main_chat !== mark.file) return; // it was renamed or imported whole
  const { chat } = context();
  // A branch can be made from another swipe than the one that the parent went on with.
  const length = chat.length - (chat.at(-1)?.swipes?.length > 1 ? 1 : 0);
  const shared = Math.min(length, earlier?.shared ?? length);
  metadata.lorewright_fork = { parent: earlier?.parent ?? mark.id, shared, integrity };
}

/** @param {OpenChat} chat */
export function forgetFork({ metadata }) {
  delete metadata.lorewright_fork;
}

/**
 * @param {Record<string, Record<string, any>[]>} lore SillyTavern's lists of the entries to scan.
 * @param {Fork | null | undefined} fork Where the chat parts from the story that its books tell.
 */
export function withholdLaterLore(lore, fork) {
  if (!fork) return;
  const all = Object.values(lore).flat();
  const names = [...new Set(all.map(({ world }) => world))];
  const books = new Map(names.map((name) => [name, all.filter(({ world }) => world === name)]));
  for (const entries of Object.values(lore)) {
    const kept = entries.filter((entry) => !tellsOfLater(entry, books.get(entry.world) ?? [], fork));
    entries.splice(0, entries.length, ...kept);
  }
}

/** Giving each request the books of the characters that it writes, and nobody else's. */

import { context } from "../tavern-api.js";
import { activeCast, booksOf, castIn } from "./state.js";

/** @import {Cast} from "./state.js" */

/** In a group, SillyTavern writes an impersonation as a member that it picks at random. */
let isImpersonating = false;

/** @type {(type: string, options: object, isDryRun: boolean) => void} */
export function noteGeneration(type, _options, isDryRun) {
  if (!isDryRun) isImpersonating = type === "impersonate";
}

/** @param {Record<string, Record<string, any>[]>} lore SillyTavern's lists of the entries to scan. */
export async function routeLore(lore) {
  const cast = castIn();
  if (!cast) return;
  const { loadWorldInfo } = context();
  const present = writtenBy(cast);
  const supplied = booksOf(cast.members.filter(({ id }) => present.includes(id)));
  const withheld = new Set(booksOf(cast.members).filter((book) => !supplied.includes(book)));
  /** @param {Record<string, any>} entry */
  const isGiven = (entry) => !withheld.has(entry.world) && (!isImpersonating || isForEveryone(entry, cast));

  // The lists are changed in place, because SillyTavern keeps using the ones that it handed out.
  for (const entries of Object.values(lore)) {
    entries.splice(0, entries.length, ...entries.filter(isGiven));
  }
  const loaded = new Set(Object.values(lore).flatMap((entries) => entries.map(({ world }) => world)));
  for (const world of supplied.filter((book) => !loaded.has(book))) {
    const { entries = {} } = (await loadWorldInfo(world)) ?? {};
    lore.characterLore.push(...Object.values(entries).map((entry) => ({ ...entry, world })));
  }
}

/**
 * The ids of the members that this request writes. The player is none of them.
 * @param {Cast} cast
 * @returns {string[]}
 */
function writtenBy({ kind }) {
  if (isImpersonating) return [];
  const { characters, characterId } = context();
  return kind === "narrator" ? activeCast() : [characters[characterId]?.avatar];
}

/**
 * Whether the entry's character filter lets every member of a group through.
 * @param {Record<string, any>} entry
 * @param {Cast} cast
 */
function isForEveryone({ characterFilter }, { kind, members }) {
  if (kind !== "group" || !characterFilter) return true;
  const { names, tags, isExclude } = characterFilter;
  /** @type {(wanted: string[] | undefined, own: string[]) => boolean} */
  const passes = (wanted, own) => !wanted?.length || own.some((one) => wanted.includes(one)) !== Boolean(isExclude);
  const { tagMap } = context();
  return members.every(({ id }) => passes(names, [id.replace(/\.[^/.]+$/, "")]) && passes(tags, tagMap[id] ?? []));
}

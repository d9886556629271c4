/** Giving each request the books of the characters that it writes, and nobody else's. */

import { context } from "../tavern-api.js";
import { activeCast, booksOf, castIn } from "./state.js";

/** @param {Record<string, Record<string, any>[]>} lore SillyTavern's lists of the entries to scan. */
export async function routeLore(lore) {
  const cast = castIn();
  if (!cast) return;
  const { characters, characterId, loadWorldInfo } = context();
  const present = cast.kind === "narrator" ? activeCast() : [characters[characterId]?.avatar];
  const supplied = booksOf(cast.members.filter(({ id }) => present.includes(id)));
  const withheld = new Set(booksOf(cast.members).filter((book) => !supplied.includes(book)));

  // The lists are changed in place, because SillyTavern keeps using the ones that it handed out.
  for (const entries of Object.values(lore)) {
    entries.splice(0, entries.length, ...entries.filter(({ world }) => !withheld.has(world)));
  }
  const loaded = new Set(Object.values(lore).flatMap((entries) => entries.map(({ world }) => world)));
  for (const world of supplied.filter((book) => !loaded.has(book))) {
    const { entries = {} } = (await loadWorldInfo(world)) ?? {};
    lore.characterLore.push(...Object.values(entries).map((entry) => ({ ...entry, world })));
  }
}

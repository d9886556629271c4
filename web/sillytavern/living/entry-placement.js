/** Where our lorebook entries go in one prompt. Nothing here touches SillyTavern, and no book is changed. */

/**
 * @typedef {Record<string, any>} LoadedEntry SillyTavern's copy of an entry, with its book's name in `world`.
 * @typedef {{book: string, uid: number}} EntryName
 */

const BEFORE_CHARACTER = 0;
const USUAL_DEPTH = 4;
/** In the chat, before the last message, as a system message. */
const IN_THE_TAIL = { position: 4, depth: 1, role: 0 };
const CLIP = /\[STMB Clip\]\s*$/;

/**
 * Whether an entry is ours, changes from turn to turn, and has no place that the user chose. Above the chat history,
 * such an entry makes the provider read the whole history again.
 * @param {LoadedEntry} entry
 */
function belongsInTheTail({ position, depth, constant, comment, stmemorybooks, lorewright }) {
  if (position !== BEFORE_CHARACTER || (depth ?? USUAL_DEPTH) !== USUAL_DEPTH) return false;
  // A tracker is constant by default, but every run rewrites it.
  if (constant) return lorewright?.set_by_prompt?.constant === true;
  return stmemorybooks === true || Boolean(lorewright?.id) || CLIP.test(comment ?? "");
}

/**
 * Moves our entries to the tail, and leaves out those that the blocks tell whole, with their copies in other books.
 * @param {Record<string, LoadedEntry[]>} lore SillyTavern's lists of the entries to scan. They are changed in place.
 * @param {EntryName[]} told
 */
export function placeEntries(lore, told) {
  const names = new Set(told.map(({ book, uid }) => `${uid} ${book}`));
  const originals = Object.values(lore).flatMap((all) => all.filter(({ world, uid }) => names.has(`${uid} ${world}`)));
  const texts = new Set(originals.map(({ content }) => content));
  for (const entries of Object.values(lore)) {
    const placed = entries
      .filter((entry) => !(entry.stmemorybooks && !entry.constant && texts.has(entry.content)))
      .map((entry) => (belongsInTheTail(entry) ? { ...entry, ...IN_THE_TAIL } : entry));
    entries.splice(0, entries.length, ...placed);
  }
}

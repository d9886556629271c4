/** Keeping the caret in its place in a text that is replaced while the user types. */

/**
 * The caret's position in `after`: behind the longest run of the text before it that occurs there.
 * @param {string} before
 * @param {string} after
 * @param {number} caret Its position in `before`.
 */
export function movedCaret(before, after, caret) {
  const head = before.slice(0, caret);
  if (after.startsWith(head)) return caret;
  for (let from = Math.max(0, caret - 200); from < caret; from++) {
    const at = after.indexOf(head.slice(from));
    if (at >= 0) return at + caret - from;
  }
  return Math.min(caret, after.length);
}

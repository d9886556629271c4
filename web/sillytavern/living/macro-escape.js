/**
 * SillyTavern expands macros in all that is injected, some of it twice, and one pass uses up its own way of escaping.
 * So an invisible character breaks up whatever looks like a macro, until the prompt is finished.
 */

const BREAK = "\u2063";
const MACRO_LIKE = /\{(?=\{)|\}(?=\})|\\(?=[{}])|<(?=[a-z]+>)/gi;

/** @param {string} text */
export const escapeMacros = (text) => text.replace(MACRO_LIKE, `$&${BREAK}`);

/** @param {string} text */
export const unescapeMacros = (text) => text.replaceAll(BREAK, "");

/** An editor for any kind's draft. It goes by the draft's shape, so a new kind needs nothing here. */

import { field, h } from "../dom.js";
import { sentenceCase } from "../format.js";

/**
 * @import {Child} from "../dom.js"
 * @typedef {Record<string, any>} Draft
 * @typedef {{element: Child, read: () => any}} Editor
 */

/**
 * @param {Draft} draft
 * @returns {{element: HTMLElement, read: () => Draft}}
 */
export function draftForm(draft) {
  const editors = Object.entries(draft).map(([name, value]) => ({ name, ...editorFor(name, value) }));
  return {
    element: h("div", { class: "lw-stack" }, ...editors.map((editor) => editor.element)),
    read: () => Object.fromEntries(editors.map(({ name, read }) => [name, read()])),
  };
}

/**
 * The entries that a draft would write: itself, or those that it lists.
 * @param {Draft} draft
 * @returns {Draft[]}
 */
export function entriesIn(draft) {
  return isEntry(draft) ? [draft] : Object.values(draft).flat().filter(isEntry);
}

/** @param {any} value */
function isEntry(value) {
  return typeof value?.content === "string";
}

/**
 * @param {string} name
 * @param {any} value
 * @returns {Editor}
 */
function editorFor(name, value) {
  if (name === "title" && typeof value === "string") return textEditor("Title", h("input", { type: "text" }), value);
  if (name === "content") return textEditor("Content", h("textarea", { rows: 10 }), value);
  if (name === "keywords" && Array.isArray(value)) return keywordEditor(value);
  if (Array.isArray(value) && value.some(isEntry)) return choiceEditor(value);
  const text = plain(value);
  return {
    element: text && h("p", { class: "lw-muted lw-text" }, `${sentenceCase(name)}: ${text}`),
    read: () => value,
  };
}

/**
 * @param {any} value
 * @returns {string}
 */
function plain(value) {
  if (typeof value === "boolean") return value ? "yes" : "";
  if (value === null || typeof value !== "object") return `${value ?? ""}`;
  return Object.values(value)
    .map(plain)
    .filter(Boolean)
    .join(Array.isArray(value) ? ", " : " ");
}

/**
 * @param {string} label
 * @param {HTMLInputElement | HTMLTextAreaElement} control
 * @param {string} text
 * @param {string} [help]
 * @returns {Editor}
 */
function textEditor(label, control, text, help) {
  Object.assign(control, { value: text, dir: "auto" });
  const shown = control.value; // a control changes line endings, which must not count as an edit
  return { element: field(label, control, help), read: () => (control.value === shown ? text : control.value) };
}

/**
 * @param {string[]} keywords
 * @returns {Editor}
 */
function keywordEditor(keywords) {
  const byLine = keywords.some((keyword) => keyword.includes(","));
  const help = byLine ? "One on each line." : "Separated by commas.";
  const { element, read } = textEditor(
    "Keywords",
    h("textarea", { rows: 2 }),
    keywords.join(byLine ? "\n" : ", "),
    help,
  );
  /** @param {string} text */
  const split = (text) => text.split(byLine ? "\n" : /[,\n]/).map((keyword) => keyword.trim());
  return { element, read: () => split(read()).filter(Boolean) };
}

/**
 * Several entries, each of which can be edited or left out.
 * @param {Draft[]} drafts
 * @returns {Editor}
 */
function choiceEditor(drafts) {
  const cards = drafts.map((draft, index) => {
    const form = draftForm(draft);
    const onchange = () => form.element.toggleAttribute("hidden", !keep.checked);
    const keep = h("input", { type: "checkbox", checked: true, onchange });
    const label = `Save ${index + 1} of ${drafts.length}`;
    const element = h(
      "div",
      { class: "lw-card lw-stack", role: "group", "aria-label": draft.title },
      field(label, keep),
      form.element,
    );
    return { keep, form, element };
  });
  return {
    element: cards.map((card) => card.element),
    read: () => cards.filter((card) => card.keep.checked).map((card) => card.form.read()),
  };
}

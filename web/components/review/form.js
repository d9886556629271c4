/** An editor for any kind's draft. It goes by the draft's shape, so a new kind needs nothing here. */

import { field, h } from "../dom.js";
import { count } from "../format.js";
import { behindSpoilerGuard } from "../living/spoilers.js";
import { noteOn } from "./notes.js";

/**
 * @import {Child} from "../dom.js"
 * @typedef {Record<string, any>} Draft
 * @typedef {{element: Child, read: () => any}} Editor
 * @typedef {(part: Draft, place: () => number) => Child} PartControls Controls for one of several entries. `place` is its index
 *   among those that are kept.
 */

const FIRST = ["warnings", "title", "content", "keywords"];

/**
 * @param {Draft} draft
 * @param {PartControls} [partControls]
 * @returns {{element: HTMLElement, read: () => Draft, edited: () => boolean}}
 */
export function draftForm(draft, partControls) {
  const names = new Set([...FIRST.filter((name) => name in draft), ...Object.keys(draft)]);
  const editors = [...names].map((name) => ({ name, ...editorFor(name, draft, partControls) }));
  const read = () => Object.fromEntries(editors.map((editor) => [editor.name, editor.read()]));
  const original = JSON.stringify(read());
  return {
    element: h("div", { class: "lw-stack" }, ...editors.map((editor) => editor.element)),
    read,
    edited: () => JSON.stringify(read()) !== original,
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
 * @param {Draft} draft
 * @param {PartControls} [partControls]
 * @returns {Editor}
 */
function editorFor(name, draft, partControls) {
  const value = draft[name];
  if (name === "title" && typeof value === "string") return textEditor("Title", h("input", { type: "text" }), value);
  if (name === "content") return textEditor("Content", h("textarea", { rows: 8 }), value);
  if (name === "keywords" && Array.isArray(value)) return keywordEditor(value);
  if (name === "private") return privateEditor(value);
  if (name === "versions") return versionsEditor(value, draft);
  if (Array.isArray(value) && value.some(isEntry)) return choiceEditor(value, partControls);
  return { element: noteOn(name, value, draft), read: () => value };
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
 * @param {string} [label]
 * @returns {Editor}
 */
function keywordEditor(keywords, label = "Keywords") {
  const byLine = keywords.some((keyword) => keyword.includes(","));
  const help = byLine ? "One on each line." : "Separated by commas.";
  const { element, read } = textEditor(label, h("textarea", { rows: 2 }), keywords.join(byLine ? "\n" : ", "), help);
  /** @param {string} text */
  const split = (text) => text.split(byLine ? "\n" : /[,\n]/).map((keyword) => keyword.trim());
  return { element, read: () => split(read()).filter(Boolean) };
}

/**
 * A member's version tells what they know, so it is a spoiler in a scene with secrets.
 * @param {Draft[]} versions They are asked for again only together.
 * @param {Draft} draft
 * @returns {Editor}
 */
function versionsEditor(versions, draft) {
  const { element, read } = choiceEditor(versions);
  const notice = "The members' own versions may hold secrets.";
  return { element: draft.private?.length ? behindSpoilerGuard(notice, () => element) : element, read };
}

/**
 * A scene's secrets. Each can be edited or left out, and all are saved as they are if the user never looks.
 * @param {{text: string, known_to: string[]}[]} parts
 * @returns {Editor}
 */
function privateEditor(parts) {
  const editors = parts.map((part, index) => {
    const keep = h("input", { type: "checkbox", checked: true });
    const text = textEditor("Secret", h("textarea", { rows: 3 }), part.text);
    const names = keywordEditor(part.known_to, "Known to");
    const label = `secret ${index + 1} of ${parts.length}`;
    const body = [field(`Keep ${label}`, keep), text.element, names.element];
    return {
      element: h("div", { class: "lw-card lw-stack", role: "group", "aria-label": label }, body),
      read: () => (keep.checked ? [{ ...part, text: text.read(), known_to: names.read() }] : []),
    };
  });
  const notice = `The scene has ${count(parts.length, "secret")}. Each goes only to those who know it.`;
  return {
    element: parts.length > 0 && behindSpoilerGuard(notice, () => editors.map(({ element }) => element)),
    read: () => editors.flatMap(({ read }) => read()),
  };
}

/**
 * Several entries, each of which can be edited or left out.
 * @param {Draft[]} drafts
 * @param {PartControls} [partControls]
 * @returns {Editor}
 */
function choiceEditor(drafts, partControls) {
  const parts = drafts.map((draft) => ({
    form: draftForm(draft),
    keep: h("input", { type: "checkbox", checked: true }),
  }));
  const kept = () => parts.filter(({ keep }) => keep.checked);
  const cards = parts.map((part, index) => {
    const { member, name } = drafts[index];
    const place = member ? `${name}'s version` : `${index + 1} of ${parts.length}`;
    const controls = partControls?.(drafts[index], () => kept().indexOf(part));
    const body = h("div", { class: "lw-stack" }, part.form.element, controls);
    part.keep.addEventListener("change", () => body.toggleAttribute("hidden", !part.keep.checked));
    return h(
      "div",
      { class: "lw-card lw-stack", role: "group", "aria-label": member ? place : `Entry ${place}` },
      field(`Keep ${place}`, part.keep),
      body,
    );
  });
  return { element: cards, read: () => kept().map(({ form }) => form.read()) };
}

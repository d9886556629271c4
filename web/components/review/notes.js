/** The parts of a draft that are there to be read, not edited. */

import { h, problem } from "../dom.js";
import { joinWithDots, sentenceCase } from "../format.js";
import { note } from "../panels/kit/blocks.js";

/**
 * @import {Child} from "../dom.js"
 * @import {Draft} from "./form.js"
 */

/** @param {{title: string, reason?: string}[]} entries */
const titles = (entries) =>
  h(
    "ul",
    null,
    entries.map(({ title, reason }) => h("li", null, joinWithDots(title, reason))),
  );

/** @type {Record<string, ((value: any, draft: Draft) => Child) | null>} Null: shown elsewhere. */
const NOTES = {
  before: null,
  entry_title: null,
  member: null,
  mode: null,
  name: null,
  tokens_before: null,
  uids: null,
  tokens_after: (after, { tokens_before: before }) =>
    note(
      `The model wrote about ${after.toLocaleString()} tokens`,
      before ? `, in place of ${before.toLocaleString()}.` : ".",
    ),
  warnings: (warnings) => warnings.map((/** @type {unknown} */ warning) => problem(warning, "warning")),
  sources: (sources) => h("details", null, h("summary", null, `Sources (${sources.length})`), titles(sources)),
  unassigned: (left) =>
    h("div", { class: "lw-problem lw-info" }, "These are in no summary, and stay as they are:", titles(left)),
};

/**
 * @param {string} name
 * @param {any} value
 * @param {Draft} draft
 * @returns {Child}
 */
export function noteOn(name, value, draft) {
  if (value === null || value.length === 0) return null;
  if (name in NOTES) return NOTES[name]?.(value, draft);
  return note(`${sentenceCase(name)}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
}

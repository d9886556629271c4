/** How new entries are titled and placed. Memories, summaries, trackers and profiles all ask the same. */

import { advanced, check, choice, number, text } from "./kit/fields.js";
import { valueAt } from "./kit/form.js";

/** @import {Field, Key, Traits, Values} from "./kit/form.js" */

const OUTLET = 7;

export const ENTRY_DEFAULTS = {
  activation: "vectorized",
  position: 0,
  order_mode: "auto",
  order_value: 100,
  reverse_start: 9999,
};

/**
 * @param {string} prefix Where the entry settings lie in `values`.
 * @param {Values} values
 */
export function entryFields(prefix, values) {
  const entry = valueAt(values, prefix) ?? {};
  return advanced(
    choice(`${prefix}.activation`, "Entries reach the prompt", [
      ["vectorized", "By keyword, or by meaning with Vector Storage"],
      ["keyword", "By keyword only"],
      ["constant", "Always"],
    ]),
    choice(`${prefix}.position`, "Position", [
      [0, "Before the character"],
      [1, "After the character"],
      [5, "Before the example messages"],
      [6, "After the example messages"],
      [2, "Before the Author's Note"],
      [3, "After the Author's Note"],
      [OUTLET, "In an outlet"],
    ]),
    entry.position === OUTLET && text(`${prefix}.outlet_name`, "Outlet name"),
    choice(`${prefix}.order_mode`, "Order", [
      ["auto", "Story order"],
      ["reverse", "Reverse story order"],
      ["manual", "One fixed number"],
    ]),
    entry.order_mode === "manual" && number(`${prefix}.order_value`, "Order number"),
    entry.order_mode === "reverse" && number(`${prefix}.reverse_start`, "Count down from"),
    check(`${prefix}.prevent_recursion`, "Do not set off other entries"),
    check(`${prefix}.delay_until_recursion`, "Activate only when another entry sets it off"),
    check(`${prefix}.ignore_budget`, "Ignore the World Info budget"),
  );
}

/** @type {(key: Key, traits?: Traits) => Field} */
export const titleFormatField = (key, traits) =>
  text(key, "Title format", {
    help:
      "[000] is the memory's number. You can also use {{title}}, {{scene}}, {{char}}, {{user}}, {{messages}}, " +
      "{{profile}}, {{date}} and {{time}}.",
    suggestions: [
      "[000] - {{title}}",
      "[000] - {{title}} ({{scene}})",
      "[[000]] {{title}}",
      "#[000] {{char}}: {{title}}",
      "{{date}} [000] {{title}}",
    ],
    ...traits,
  });

/** @type {(traits?: Traits) => Field} */
export const previousMemoriesField = (traits) =>
  number("previous_memories", "Earlier memories to show the model", {
    help: "They keep names and threads consistent, and make each call longer.",
    ...traits,
  });

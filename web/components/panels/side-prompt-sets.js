/** Sets: Side Prompts that run together, in order, each row with its own label and macro values. */

import { button } from "../dom.js";
import { count } from "../format.js";
import { collectionEditor, itemAction, putItem } from "./kit/collection.js";
import { choice, rows, text } from "./kit/fields.js";
import { optionsAt } from "./kit/options.js";
import { macroField, macroNeeds, openRun } from "./side-prompt-runs.js";

/** @import {Host} from "../host.js" */
/** @import {Fields, Values} from "./kit/form.js" */

const ROUTE = "/side-prompt-sets";

/** @param {Host} host */
export function setsEditor(host) {
  const chat = host.chat();
  return collectionEditor(host, {
    route: ROUTE,
    model: "side_prompt_set",
    noun: "set",
    blank: { rows: [] },
    advice: "A set runs several Side Prompts together, or the same one for several characters.",
    fields: () => fields(host),
    save: (set) => putItem(host, ROUTE, { ...set, rows: set.rows.map(withoutBlankMacros) }),
    summary: (set) => count(set.rows.length, "Side Prompt"),
    actions: (set) => chat && itemAction(host, set, "Run", () => openRun(host, chat, "side_prompt_set", set)),
  });
}

/** @param {Values} row */
const withoutBlankMacros = (row) => ({
  ...row,
  macros: Object.fromEntries(Object.entries(row.macros).filter(([, value]) => value)),
});

/** @type {(host: Host) => Promise<Fields>} */
async function fields(host) {
  const [prompts, needs] = await Promise.all([optionsAt(host, "/side-prompts"), macroNeeds(host)]);
  const help = "Left empty, it is asked for in a run by hand, and automatic runs skip this row.";
  return [
    text("name", "Name"),
    rows("rows", "Side Prompts, in the order that they run", {
      fields: (row) => [
        choice("prompt", "Side Prompt", prompts),
        text("label", "Entry title", { blank: "", props: { placeholder: "The Side Prompt's name" } }),
        ...(needs.get(row.prompt) ?? []).map((name) => macroField(name, { blank: "", help })),
      ],
      adder: (add) => button("Add a row", () => add([{ macros: {} }])),
    }),
  ];
}

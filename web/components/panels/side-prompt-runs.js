/** Running a Side Prompt or a set by hand. */

import { catalog } from "../catalog.js";
import { formDialog } from "./kit/blocks.js";
import { advanced, check, number, text } from "./kit/fields.js";
import { withBounds } from "./kit/form.js";
import { startJob } from "./kit/jobs.js";

/** @import {Host} from "../host.js" */
/** @import {Field, Traits, Values} from "./kit/form.js" */

/**
 * The macros that each Side Prompt needs a value for, by its key.
 * @type {(host: Host) => Promise<Map<string, string[]>>}
 */
export const macroNeeds = async (host) => new Map(Object.entries((await host.client.get("/side-prompt-macros")).needs));

/** @type {(name: string, traits?: Traits) => Field} */
export const macroField = (name, traits) => text(["macros", name], `Value for {{${name}}}`, traits);

/**
 * @param {Host} host
 * @param {string} chat
 * @param {"side_prompt" | "side_prompt_set"} kind
 * @param {Values} item
 */
export async function openRun(host, chat, kind, item) {
  const needs = await macroNeeds(host);
  /** @type {Values[]} */
  const rows = item.rows ?? [{ prompt: item.key, macros: {} }];
  const unfilled = rows.flatMap((row) => (needs.get(row.prompt) ?? []).filter((name) => !row.macros[name]));
  const title = `Run ${item.name}`;
  const position = (/** @type {string} */ placeholder) => ({ blank: null, props: { placeholder } });
  formDialog(host, {
    title,
    confirm: "Run",
    values: { [kind === "side_prompt" ? "prompt" : "set"]: item.key, review: false },
    fields: withBounds(catalog().kinds[kind]?.params, [
      ...[...new Set(unfilled)].map((name) => macroField(name)),
      check("review", "Let me review the result before it is saved"),
      ...advanced(
        number("start", "From message", position("Where it last stopped")),
        number("end", "To message", position("The last one")),
      ),
    ]),
    submit: ({ review, ...params }) => startJob(host, title, { kind, chat, params, review }),
  });
}

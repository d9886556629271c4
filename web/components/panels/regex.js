/** Find-and-replace scripts on what goes to the model and on what comes back. */

import { action, field, fill, h } from "../dom.js";
import { note, row, section, stack } from "./kit/blocks.js";
import { collectionEditor } from "./kit/collection.js";
import { advanced, choice, choices, lines, longText, text } from "./kit/fields.js";
import { optionsAt } from "./kit/options.js";
import { settingsForm } from "./kit/settings-form.js";

/** @import {Host} from "../host.js" */
/** @import {Field, Form} from "./kit/form.js" */

const ROUTE = "/regex-scripts";

const FIELDS = [
  text("name", "Name"),
  text("find", "Find", { help: "As in SillyTavern: /pattern/flags.", props: { spellcheck: "false" } }),
  longText("replace", "Replace with", { blank: "", help: "You can use $1 and {{match}}.", props: { rows: 2 } }),
  ...advanced(
    lines("trim", "Trim from each match", { help: "One text a line." }),
    choice("substitute", "Macros in Find", [
      ["none", "Leave them as they are"],
      ["escaped", "Fill them in as plain text"],
      ["raw", "Fill them in as a pattern"],
    ]),
  ),
];

/** @param {Host} host */
export function regexPanel(host) {
  return stack(
    note("Scripts change only what Lorewright sends and receives, never the chat."),
    settingsForm(host, async () => {
      const scripts = await optionsAt(host, ROUTE);
      const names = new Map(scripts);
      /** @type {(key: string, label: string, chosen: string[]) => Field} */
      const picker = (key, label, chosen) =>
        choices(key, label, scripts, {
          help:
            chosen.length > 1 ? `In the order ticked: ${chosen.map((one) => names.get(one) ?? one).join(", ")}.` : "",
        });
      return ({ regex }) => [
        picker("regex.outgoing", "Run on prompts", regex.outgoing),
        picker("regex.incoming", "Run on replies", regex.incoming),
      ];
    }),
    section(
      "Your scripts",
      collectionEditor(host, {
        route: ROUTE,
        model: "regex_script",
        noun: "script",
        blank: { replace: "", trim: [], substitute: "none" },
        advice: "Write one, or bring SillyTavern's in under Import and export.",
        fields: () => FIELDS,
        summary: (script) => h("code", { class: "lw-clamp" }, script.find),
        below: (form) => tryOut(host, form),
      }),
    ),
  );
}

/** @type {(host: Host, form: Form) => HTMLElement} */
function tryOut(host, form) {
  const sample = h("textarea", { rows: 3 });
  const result = h("div", { class: "lw-feedback lw-text", role: "status" });
  async function run() {
    if (!form.finish()) return;
    const { name, find, replace, trim, substitute } = form.values;
    const trial = { script: { name, find, replace, trim, substitute }, text: sample.value, chat: host.chat() };
    fill(result);
    const tried = await host.client.post(`${ROUTE}/try`, trial);
    fill(result, h("div", { class: "lw-card" }, tried.text || note("Nothing is left.")));
  }
  return section("Try it", field("Sample text", sample), row(action(host, "Try", run)), result);
}

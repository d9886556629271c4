/** Context Settings: lorebook entries that the model sees as reference while it writes. */

import { path } from "../client.js";
import { busy, h, problem, select } from "../dom.js";
import { count } from "../format.js";
import { live } from "../live.js";
import { formDialog, note, section, stack } from "./kit/blocks.js";
import { collectionEditor } from "./kit/collection.js";
import { choice, choices, rows, text } from "./kit/fields.js";
import { entriesOf, entryOption, optionsAt } from "./kit/options.js";
import { settingsForm } from "./kit/settings-form.js";

/** @import {Host} from "../host.js" */
/** @import {Fields, Values} from "./kit/form.js" */

const ROUTE = "/context-settings";

/** @param {Host} host */
export function contextPanel(host) {
  return stack(
    note(
      "A Context Setting is a list of lorebook entries that helps the model get your world's names and rules right.",
    ),
    settingsForm(host, async () => [
      choice("context_setting", "Context Setting in use", await optionsAt(host, ROUTE, ["", "None"])),
    ]),
    section(
      "Your Context Settings",
      collectionEditor(host, {
        route: ROUTE,
        model: "context_setting",
        noun: "Context Setting",
        blank: { entries: [] },
        advice: "Make one, and add the entries about your cast and your world.",
        fields: (item) => fields(host, item),
        summary: (item) => live(host, async () => summary(await resolved(host, item))),
      }),
    ),
  );
}

/** @type {(host: Host, item: Values) => Promise<Values[]>} */
const resolved = (host, { key }) => host.client.all(ROUTE + path`/${key}/entries`);

/** @param {Values[]} entries */
function summary(entries) {
  const tokens = entries.reduce((sum, entry) => sum + entry.tokens, 0);
  return [
    `${count(entries.length, "entry", "entries")}, about ${count(tokens, "token")} a call`,
    entries.map((entry) => entry.problem && problem(entry.problem, "warning")),
  ];
}

/** @type {(host: Host, item: Values | null) => Promise<Fields>} */
async function fields(host, item) {
  const books = await optionsAt(host, "/books", ["", "Add entries from…"]);
  const known = item ? await resolved(host, item) : [];

  /** @param {Values} reference */
  function heading({ book, uid }) {
    const entry = known.find((one) => one.book === book && one.uid === uid);
    return [entry?.title || `Entry ${uid}${entry?.problem ? " (missing)" : ""}`, h("div", { class: "lw-muted" }, book)];
  }

  /** @param {(items: Values[]) => void} add */
  function adder(add) {
    const picker = select(books, { "aria-label": "Add entries from", onchange: () => busy(host, picker, pick) });
    async function pick() {
      const book = picker.value;
      picker.value = "";
      const entries = await entriesOf(host, book);
      known.push(...entries);
      formDialog(host, {
        title: `Add from ${book}`,
        fields: [choices("uids", "Entries", entries.map(entryOption))],
        values: { uids: [] },
        confirm: "Add",
        submit: ({ uids }) => add(uids.map((/** @type {number} */ uid) => ({ book, uid }))),
      });
    }
    return picker;
  }

  return [text("name", "Name"), rows("entries", "Entries", { heading, adder, help: "They are sent in this order." })];
}

/** "Why was this not remembered?": whether an entry would reach the prompt, and what stops it. */

import { catalog } from "../catalog.js";
import { path } from "../client.js";
import { h, problem } from "../dom.js";
import { joinWithDots } from "../format.js";
import { behindSpoilerGuard } from "../living/spoilers.js";
import { actionForm, itemCard, note, pill, stack, warningBoxes } from "./kit/blocks.js";
import { advanced, choice, number, text } from "./kit/fields.js";
import { withBounds } from "./kit/form.js";
import { chatView, entriesOf, entryOption } from "./kit/options.js";

/** @import {Host} from "../host.js" */
/** @import {Values} from "./kit/form.js" */

const AS_IN_SILLYTAVERN = "As for the last reply in SillyTavern";
/** @type {import("./kit/form.js").Option[]} */
const ON_OR_OFF = [
  [null, AS_IN_SILLYTAVERN],
  [true, "On"],
  [false, "Off"],
];

/** @type {(host: Host, chat: string) => HTMLElement} */
export function diagnosisPanel(host, chat) {
  /** @type {{uid: number, title: string, kind: string}[]} */
  let entries = [];
  async function fields() {
    const view = await chatView(host, chat);
    entries = await entriesOf(host, view.book);
    const last = { max: view.message_count - 1, placeholder: "The last one" };
    return withBounds(catalog().bounds.activation, [
      choice("uid", "Entry", entries.map(entryOption), { help: entries.length ? "" : "This chat has no entries yet." }),
      number("at", "For the reply after message", { blank: null, props: last }),
      ...advanced(
        text("speaker", "Who is replying", { blank: null }),
        number("scan_depth", "Scan depth", { blank: null, props: { placeholder: AS_IN_SILLYTAVERN } }),
        number("budget", "Lorebook budget (tokens)", { blank: null, props: { placeholder: AS_IN_SILLYTAVERN } }),
        choice("include_names", "Include names", ON_OR_OFF),
        choice("recursive", "Recursive scan", ON_OR_OFF),
        choice("case_sensitive", "Case sensitive", ON_OR_OFF),
        choice("match_whole_words", "Match whole words", ON_OR_OFF),
      ),
    ]);
  }
  return stack(
    note("Choose the entry that the character seems to have forgotten. No model is called."),
    actionForm(host, {
      label: "Check",
      fields,
      values: { include_names: null, recursive: null, case_sensitive: null, match_whole_words: null },
      async run(query) {
        await host.flush?.();
        const verdict = await host.client.get(path`/chats/${chat}/activation`, query);
        const isPrivate = entries.some(({ uid, kind }) => uid === query.uid && kind === "private");
        return isPrivate
          ? behindSpoilerGuard("The answer names a secret's keywords.", () => report(verdict))
          : report(verdict);
      },
    }),
  );
}

/** @param {Values} verdict */
const report = ({ activates, summary, blockers, notes, keywords }) =>
  stack(
    problem({ message: summary }, activates ? "success" : "warning"),
    blockers.map((/** @type {Values} */ blocker) => problem(blocker)),
    notes.map((/** @type {Values} */ remark) => problem(remark, "info")),
    keywords.length > 0 && h("ul", { class: "lw-list lw-stack", "aria-label": "Keywords" }, keywords.map(keywordCard)),
  );

/** @param {Values} found */
const keywordCard = ({ keyword, secondary, in_scan, last_seen, fire_rate, problems }) =>
  itemCard(keyword, {
    badges: [secondary && pill("Secondary"), in_scan ? pill("In reach", "success") : pill("Out of reach")],
    summary: [
      joinWithDots(
        last_seen === null ? "Never said" : `Last said in message ${last_seen}`,
        fire_rate > 0 && `in ${Math.ceil(fire_rate * 100)}% of messages`,
      ),
      warningBoxes(problems),
    ],
  });

/** Files in and out: Memory Books' own, SillyTavern's, and the open chat's book. */

import { path } from "../client.js";
import { action, busy, download, field, fill, h, problem } from "../dom.js";
import { sentenceCase } from "../format.js";
import { live } from "../live.js";
import { sendFile } from "../upload.js";
import { itemCard, note, row, section, stack, warningBoxes } from "./kit/blocks.js";
import { chatView } from "./kit/options.js";

/** @import {Host} from "../host.js" */
/** @import {Values} from "./kit/form.js" */

const EXPORTS = {
  "side-prompts": "Side Prompts and sets",
  "context-settings": "Context Settings",
  "summary-prompts": "Memory styles",
  "consolidation-prompts": "Consolidation prompts",
  "regex-scripts": "Regex scripts",
  profiles: "Profiles",
};

/** @param {Host} host */
export function transferPanel(host) {
  const chat = host.chat();
  const leftOut = h("div", { class: "lw-feedback lw-stack", role: "status" });
  /** @type {(route: string, file: string) => Promise<void>} */
  const save = async (route, file) => download(file, await (await host.client.request("GET", route)).blob());
  /** @param {string} what */
  async function saveCollection(what) {
    await save(`/export/${what}`, `lorewright-${what}.json`);
    fill(leftOut, warningBoxes((await host.client.get(`/export/${what}/warnings`)).items));
  }
  const chatFiles = async () => {
    const book = chat && (await chatView(host, chat)).book;
    return row(
      book && action(host, "This chat's Memory Book", () => save(path`/books/${book}`, `${book}.json`)),
      chat && action(host, "This chat", () => save(path`/chats/${chat}/export`, `${chat}.jsonl`)),
    );
  };
  return stack(
    section("Import", importer(host)),
    section(
      "Export",
      note("No file holds a key or a password."),
      chat && live(host, chatFiles),
      row(Object.entries(EXPORTS).map(([what, label]) => action(host, label, () => saveCollection(what)))),
      leftOut,
    ),
  );
}

/** @param {Host} host */
function importer(host) {
  const picker = h("input", { type: "file", multiple: true, onchange: () => busy(host, picker, send) });
  const results = h("ul", { class: "lw-list lw-stack lw-feedback", "aria-live": "polite" });
  async function send() {
    const files = [...(picker.files ?? [])];
    picker.value = ""; // so that the same file can be chosen again
    fill(results);
    for (const file of files) {
      // Inside SillyTavern, a profile that used its connection can go on doing so.
      const query = { name: file.name, sillytavern_url: host.connections && location.origin };
      const summary = await sendFile(host.client, "post", "/import", [file], query).then(outcome, problem);
      results.append(itemCard(file.name, { summary }));
    }
    host.changed();
  }
  const help =
    "A chat, a lorebook, a character card, a regex script, or any of Memory Books' settings files. " +
    "SillyTavern's settings.json brings its regex scripts, Smart Memory's characters and Inline Summary's presets. " +
    "A prompt or setting of the same name is kept beside the new one.";
  return stack(field("Files to import", picker, help), results);
}

/** @param {Values} imported */
const outcome = ({ items, warnings }) => [
  items.map((/** @type {Values} */ item) => h("div", null, `${sentenceCase(item.outcome)}: ${item.name}`)),
  warningBoxes(warnings),
];

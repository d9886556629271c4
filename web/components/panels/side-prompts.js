/** Side Prompts: entries that the model keeps up to date beside the memories. */

import { count, joinWithDots } from "../format.js";
import { ENTRY_DEFAULTS, entryFields, previousMemoriesField } from "./entry-fields.js";
import { note, pill, section, stack } from "./kit/blocks.js";
import { collectionEditor, itemAction, putItem } from "./kit/collection.js";
import { advanced, check, choice, longText, number, text, words } from "./kit/fields.js";
import { profileField } from "./kit/jobs.js";
import { optionsAt } from "./kit/options.js";
import { settingsForm } from "./kit/settings-form.js";
import { openRun } from "./side-prompt-runs.js";
import { setsEditor } from "./side-prompt-sets.js";

/** @import {Host} from "../host.js" */
/** @import {Fields, Values} from "./kit/form.js" */

const ROUTE = "/side-prompts";

const BLANK = {
  enabled: true,
  manual: true,
  after_memory: false,
  previous_memories: 0,
  additional_context: "none",
  entry: { ...ENTRY_DEFAULTS, activation: "constant", prevent_recursion: true },
};

/** @param {Host} host */
export function sidePromptsPanel(host) {
  const chat = host.chat();
  /** @param {Values} prompt */
  const toggle = (prompt) => putItem(host, ROUTE, { ...prompt, enabled: !prompt.enabled }).then(() => host.changed());
  return stack(
    note("A Side Prompt keeps one lorebook entry up to date, such as who is where. Each run is a call to your model."),
    collectionEditor(host, {
      route: ROUTE,
      model: "side_prompt",
      noun: "Side Prompt",
      blank: BLANK,
      fields: () => promptFields(host),
      badges: (prompt) => triggers(prompt) && (prompt.enabled ? pill("On", "success") : pill("Off")),
      summary: (prompt) => triggers(prompt) || "Only by hand",
      actions: (prompt) => [
        triggers(prompt) &&
          itemAction(host, prompt, prompt.enabled ? "Turn off" : "Turn on", () => toggle(prompt), {
            "data-key": `toggle:${prompt.key}`,
          }),
        chat && prompt.manual && itemAction(host, prompt, "Run", () => openRun(host, chat, "side_prompt", prompt)),
      ],
    }),
    section("Sets", setsEditor(host)),
    section(
      "What runs by itself",
      settingsForm(host, () => settingFields(host)),
    ),
  );
}

/** @param {Values} prompt */
const triggers = ({ after_memory, interval }) =>
  joinWithDots(after_memory && "After each memory", interval && `Every ${count(interval, "message")}`);

/** @type {(host: Host) => Promise<Fields>} */
async function promptFields(host) {
  const [profile, books, contexts] = await Promise.all([
    profileField(host),
    optionsAt(host, "/books", [null, "The chat's Memory Book"]),
    optionsAt(host, "/context-settings"),
  ]);
  return (values) => [
    text("name", "Name"),
    longText("prompt", "What to keep track of", {
      help: "You can use {{char}} and {{user}}. A macro of your own, such as {{npc}}, is asked for when it runs.",
    }),
    check("after_memory", "Run after each memory"),
    number("interval", "Run every so many messages", { blank: null }),
    ...advanced(
      check("manual", "Can be run by hand"),
      longText("response_format", "Shape of the reply", { blank: "", props: { rows: 4 } }),
      previousMemoriesField(),
      choice("additional_context", "Additional context", [
        ["none", "None"],
        ["chat", "The chat's Context Setting"],
        ["fixed", "Always the same Context Setting"],
      ]),
      values.additional_context === "fixed" && choice("context_setting", "Context Setting", contexts),
      profile,
      choice("book", "Book", books),
      text("title", "Entry title", { blank: "", props: { placeholder: "The Side Prompt's name" } }),
      words("keywords", "Keywords", { help: "With commas between them." }),
      ...entryFields("entry", values),
    ),
  ];
}

/** @type {(host: Host) => Promise<Fields>} */
async function settingFields(host) {
  const [sets, prompts, books] = await Promise.all([
    optionsAt(host, "/side-prompt-sets", ["", "The Side Prompts that are on"]),
    optionsAt(host, ROUTE),
    optionsAt(host, "/books", [null, "As the Side Prompt says"], ["", "The chat's Memory Book"]),
  ]);
  const forChat = { chatOnly: true };
  return [
    choice("side_prompts.set", "In this chat", [[null, "As in other chats"], ...sets], forChat),
    choice("side_prompts.default_solo_set", "In chats with one character", sets),
    choice("side_prompts.default_group_set", "In group chats", sets),
    ...advanced(
      ...prompts.map(([key, name]) => choice(["side_prompts", "books", key], `Book for ${name}`, books, forChat)),
    ),
  ];
}

/** Inline summaries: those of the open chat, and the presets that they are written with. */

import { catalog } from "../catalog.js";
import { path } from "../client.js";
import { confirmDialog } from "../dialog.js";
import { action, empty, fill, h, problem } from "../dom.js";
import { count, joinWithDots, messageRange, sentenceCase } from "../format.js";
import { live, liveContainer } from "../live.js";
import { foldActions, originalsView, stalePill, summarise, tokenLine, writeSummary } from "./folds-parts.js";
import { actionForm, itemCard, note, pill, prose, section, stack } from "./kit/blocks.js";
import { collectionEditor } from "./kit/collection.js";
import { advanced, check, choice, longText, number, text } from "./kit/fields.js";
import { withBounds } from "./kit/form.js";
import { disclosure } from "./kit/lazy.js";
import { optionsAt } from "./kit/options.js";
import { settingsForm } from "./kit/settings-form.js";

/** @import {Host} from "../host.js" */
/** @import {Fold} from "./folds-parts.js" */
/** @import {Fields, Option, Values} from "./kit/form.js" */

const PRESETS = "/fold-presets";
const TO_FIT = -1;

/** @type {Option[]} */
const SENDERS = [
  ["custom", "A name of its own"],
  ["character", "The character"],
  ["user", "You"],
];

/** @type {Option[]} */
const WRITERS = [
  [false, "The model"],
  [true, "Me"],
];

/** @type {(host: Host, chat: string) => HTMLElement} */
export function foldsPanel(host, chat) {
  const presets = async () => {
    const { key, built_in, changed, name, ...blank } = await host.client.get(`${PRESETS}/default`);
    return collectionEditor(host, {
      route: PRESETS,
      model: "fold_preset",
      noun: "preset",
      blank,
      fields: () => presetFields(host),
      summary,
    });
  };
  return stack(
    note("The prompt gets a summary in place of a run of messages. The messages themselves stay in the chat."),
    chat &&
      section(
        "In this chat",
        foldList(host, chat),
        disclosure("New summary", () => newFold(host, chat)),
      ),
    section(
      "Settings",
      settingsForm(host, async () => [
        choice("folds.preset", "Preset", await optionsAt(host, PRESETS)),
        check("folds.review", "Let me review what the model writes"),
      ]),
    ),
    section(
      "Presets",
      note("Inline Summary's presets, or SillyTavern's settings.json, can be brought in under Import and export."),
      live(null, presets),
    ),
  );
}

/** @type {(host: Host, chat: string) => HTMLElement} */
function foldList(host, chat) {
  const list = h("div");
  const route = path`/chats/${chat}/folds`;
  let drawn = "";
  /** @param {[Fold[], Values[]]} lists */
  function show([folds, carried]) {
    if (drawn === JSON.stringify([folds, carried])) return; // what the user has expanded stays so
    drawn = JSON.stringify([folds, carried]);
    const cards = [
      ...folds.map((fold) => ({ at: fold.start, card: foldCard(host, chat, fold) })),
      ...carried.map((one) => ({ at: one.position, card: carriedCard(host, chat, one) })),
    ];
    const inOrder = cards.sort((one, other) => one.at - other.at).map(({ card }) => card);
    fill(list, cards.length ? h("ul", { class: "lw-list lw-stack" }, inOrder) : empty("It has no inline summaries."));
  }
  const load = () => Promise.all([host.client.all(route), host.client.all(`${route}/carried`)]);
  return liveContainer(host, load, show, list);
}

/** @type {(host: Host, chat: string, fold: Fold) => HTMLElement} */
function foldCard(host, chat, fold) {
  const messages = async () => originalsView(await host.client.all(path`/chats/${chat}/folds/${fold.id}/messages`));
  return itemCard(sentenceCase(messageRange(fold)), {
    badges: [stalePill(fold), fold.parent && pill("Within another")],
    summary: [
      fold.trouble && problem(fold.trouble, "warning"),
      prose(fold.text),
      disclosure(joinWithDots(count(fold.end - fold.start + 1, "message"), tokenLine(fold)), () =>
        live(null, messages),
      ),
    ],
    actions: foldActions(host, chat, fold),
  });
}

/** @type {(host: Host, chat: string, carried: any) => HTMLElement} */
function carriedCard(host, chat, carried) {
  const { position, originals } = carried;
  async function restore() {
    const message =
      "Its originals take its place in Lorewright's copy of the chat, which you can then export. " +
      "If you play this chat with the extension, restore it there: SillyTavern's copy has the last word.";
    if (!(await confirmDialog({ title: `Restore message ${position}?`, message, confirm: "Restore" }))) return;
    await host.client.post(path`/chats/${chat}/folds/carried/${position}/restore`);
    host.changed();
  }
  return itemCard(`Message ${position}`, {
    badges: pill("Made by Inline Summary"),
    summary: [
      prose(carried.text),
      disclosure(joinWithDots(count(originals.length, "original message"), tokenLine(carried)), () =>
        originalsView(originals),
      ),
    ],
    actions: [
      action(host, "Re-summarise", () => summarise(host, chat, { start: position, end: position })),
      // In SillyTavern the chat's own file has to change, so the button is on the message.
      !host.flush && action(host, "Restore", restore),
    ],
  });
}

/** @type {(host: Host, chat: string) => HTMLElement} */
function newFold(host, chat) {
  return actionForm(host, {
    label: "Summarise",
    values: { typed: false },
    fields: async () =>
      withBounds(catalog().kinds.inline_summary?.params, [
        number("start", "First message"),
        number("end", "Last message"),
        choice("typed", "Written by", WRITERS),
      ]),
    run: async ({ typed, start, end }) => void (await (typed ? writeSummary : summarise)(host, chat, { start, end })),
  });
}

/** @param {Values} preset */
function summary({ history, max_tokens, profile }) {
  const shown = history === TO_FIT ? "As much history as fits" : `${count(history, "message")} of history`;
  return joinWithDots(shown, max_tokens && `at most ${count(max_tokens, "token")}`, profile);
}

/** @type {(host: Host) => Promise<Fields>} */
async function presetFields(host) {
  const profiles = await optionsAt(host, "/profiles", [null, "The default profile"]);
  /** @type {(key: string, label: string, help: string, rows?: number) => ReturnType<typeof longText>} */
  const part = (key, label, help, rows = 2) => longText(key, label, { blank: "", help, props: { rows } });
  /** @type {(key: string, label: string) => ReturnType<typeof text>} */
  const marker = (key, label) => text(key, label, { blank: "" });
  return ({ sender }) => [
    text("name", "Name"),
    part("opening", "Start of the prompt", "You can use {{user}} and {{char}} in every part.", 8),
    number("history", "Earlier messages to show", { help: "-1 is as many as fit, and 0 none." }),
    number("max_tokens", "Longest summary, in tokens", { help: "0 leaves it to the profile." }),
    choice("profile", "Profile", profiles),
    choice("sender", "Sent by", SENDERS),
    sender === "custom" && text("sender_name", "Sender's name"),
    check("auto_scroll", "Scroll to a new summary"),
    ...advanced(
      marker("history_start", "Before the earlier messages"),
      marker("history_end", "After the earlier messages"),
      part("middle", "Middle of the prompt", "It goes between the earlier messages and the passage."),
      marker("passage_start", "Before the passage"),
      marker("passage_end", "After the passage"),
      part("closing", "End of the prompt", "It goes last."),
    ),
  ];
}

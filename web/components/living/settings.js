/** Living memory's settings: the few that most people want, then all the rest by subject. */

import { catalog } from "../catalog.js";
import { embeddingsSettings } from "../context/embeddings.js";
import { h } from "../dom.js";
import { advanced, check, choice, longText, number } from "../panels/kit/fields.js";
import { expander } from "../panels/kit/lazy.js";
import { optionsAt } from "../panels/kit/options.js";
import { settingsForm } from "../panels/kit/settings-form.js";
import { POSITIONS, tierLabel, typeOptions } from "./tiers.js";

/**
 * @import {Host} from "../host.js"
 * @import {Field, FieldList, Fields, Key, Option, Values} from "../panels/kit/form.js"
 */

/** @type {(key: Key, label: string, labels: Record<string, string>, help?: string) => Field} */
const oneOf = (key, label, labels, help) => choice(key, label, Object.entries(labels), { help });
/** @type {Option[]} */
const ON_OR_OFF = [
  [true, "On"],
  [false, "Off"],
];
/** @type {Option[]} */
const ON_IF_HOSTED = [[null, "As the preset: on if hosted"], ...ON_OR_OFF];

/** @param {Host} host */
export function livingSettings(host) {
  /** @type {(title: string, fields: Fields) => HTMLElement} */
  const subject = (title, fields) => expander(title, () => settingsForm(host, () => fields));
  /** @param {string} name */
  const blockSettings = (name) => expander(tierLabel(name), () => settingsForm(host, () => block(host, name)));
  return h(
    "div",
    { class: "lw-panels" },
    settingsForm(host, () => basics(host)),
    h("h2", null, "Advanced"),
    subject("Tiers", tiers()),
    subject("Reading the story", reading()),
    subject("Caps and consolidation", storage),
    subject("Summary, canon, recap and continuity", narration()),
    subject("In the prompt", prompt),
    expander("Each block's budget and place", () =>
      h("div", { class: "lw-nested" }, Object.keys(catalog().blocks).map(blockSettings)),
    ),
    subject("Recall", recall()),
    expander("Embeddings", () => embeddingsSettings(host)),
  );
}

/** @type {(host: Host) => Promise<FieldList>} */
const basics = async (host) => [
  check("living.enabled", "Keep living memory up to date", { help: "It calls your model every few replies." }),
  choice("living.profile", "Profile", await optionsAt(host, "/profiles", ["", "The default profile"])),
  oneOf(
    "living.preset",
    "Preset",
    { auto: "Automatic, from the profile", local: "Local model", hosted: "Hosted model" },
    "The local preset asks less of the model.",
  ),
  oneOf("living.frequency", "How often", {
    low: "Low: every fifth reply",
    medium: "Medium: every third reply",
    high: "High: every reply",
  }),
  number("context.budget", "Tokens of memory in each prompt", { help: "For all tiers together." }),
];

/** @type {() => FieldList} */
const tiers = () =>
  catalog().tiers.map(({ name, label, about, suits_small_models }) =>
    suits_small_models
      ? check(`living.tiers.${name}`, label, { help: about, unset: true })
      : choice(`living.tiers.${name}`, label, ON_IF_HOSTED, { help: `${about} Small models do this badly.` }),
  );

/** @type {() => FieldList} */
const reading = () => [
  check("living.split", "One call for each tier", { help: "More calls, but small models manage them better." }),
  number("living.window", "Most messages in one call", {
    blank: null,
    props: { placeholder: "As the preset" },
  }),
  oneOf("living.scene_breaks", "Scene breaks are found", { rule: "By rule", model: "By the model" }),
  check("living.from_other_chats", "Let a chat continue an earlier chat's story", {
    help: "Without this, every chat starts fresh. Facts that you wrote for a card still hold.",
  }),
  number("living.profiles.every", "Messages between updates of profiles"),
  number("living.profiles.stale_minutes", "Minutes after which profiles are updated sooner", {
    help: "They are then updated with the next messages that are read.",
  }),
];

/** @type {(values: Values) => FieldList} */
function storage({ living }) {
  const { tiers } = catalog();
  const capped = tiers.filter((tier) => tier.has_cap);
  const consolidated = tiers.filter((tier) => living.consolidation.enabled && tier.consolidated);
  // The setting is by type, and two tiers may have a type of the same name.
  const types = new Map(consolidated.flatMap(({ name }) => typeOptions(name)));
  return [
    ...capped.map(({ name, label }) =>
      number(`living.caps.${name}`, `Most active: ${label}`, { help: "The rest are archived." }),
    ),
    check("living.consolidation.enabled", "Consolidate facts that overlap"),
    ...[...types].map(([type, label]) =>
      number(`living.consolidation.after.${type}`, `New items to wait for: ${label}`, {
        advanced: true,
        blank: null,
        props: { placeholder: "The usual three or four" },
      }),
    ),
  ];
}

/** @type {() => FieldList} */
const narration = () => [
  number("narration.summary.threshold", "Summarize when the context is this full (%)"),
  choice("narration.canon.automatic", "Update canon when a thread is resolved", ON_IF_HOSTED),
  check("narration.recap.enabled", "Show a recap after a break"),
  number("narration.recap.after_hours", "Hours away that count as a break"),
  check("narration.continuity.automatic", "Check every reply for continuity", { help: "One more call a reply." }),
  check("narration.continuity.repair", "After a conflict, send a correcting note with the next reply"),
  ...advanced(
    number("narration.summary.length", "Length of the summary (tokens)"),
    number("narration.canon.length", "Length of canon (tokens)"),
    number("narration.canon.every", "Fewest messages between updates of canon"),
    number("narration.recap.length", "Length of the recap (tokens)"),
    number("narration.context_tokens", "Context of the role-play model (tokens)", {
      help: "SillyTavern fills this in for each chat.",
      automatic: true,
      blank: null,
    }),
  ),
];

/** @param {string} macro */
const macroHelp = (macro) => `To place it yourself, write {{lw-${macro}}} in the character's card.`;

/** @type {(key: string, placed: Values) => FieldList} */
const placement = (key, { position }) => [
  oneOf(`${key}.position`, "Position", POSITIONS),
  position === "in_chat" && number(`${key}.depth`, "Depth", { help: "How many messages from the end." }),
  oneOf(`${key}.role`, "Role", { system: "System", user: "User", assistant: "Assistant" }),
];

/** @type {Fields} */
const prompt = ({ context: { unified } }) => [
  check("context.enabled", "Put memory into the prompt"),
  check("context.auto_tune", "Auto-tune budgets", { help: "A block may outgrow its budget, within the total." }),
  oneOf("context.secondhand", "Facts from scenes that the speaker missed", {
    label: "Say that the speaker has only heard of them",
    omit: "Leave them out",
    plain: "Send them like any other",
  }),
  check("context.include_unaware", "Tell the model what the speaker does not know", {
    help: "This spells the secret out, and many models then let it slip.",
  }),
  check("context.force_macros", "Place every block by its macro", {
    help: "For macros in an instruct template. Those in a character card are found without this.",
  }),
  check("context.unified.enabled", "Send all tiers as one block", { help: macroHelp("unified") }),
  ...(unified.enabled ? placement("context.unified", unified) : []),
];

/** @type {(host: Host, name: string) => Promise<Fields>} */
async function block({ client }, name) {
  const placeholder = (await client.get("/context/templates"))[name];
  return ({ context: { tiers, unified } }) => [
    check(`context.tiers.${name}.enabled`, "Send this block", { help: macroHelp(catalog().blocks[name].macro) }),
    number(`context.tiers.${name}.budget`, "Budget (tokens)"),
    ...(unified.enabled ? [] : placement(`context.tiers.${name}`, tiers[name])),
    longText(`context.tiers.${name}.template`, "Template", {
      help: "The words around {{text}}. Empty means the built-in ones.",
      blank: "",
      props: { rows: 3, placeholder },
    }),
  ];
}

/** @type {() => FieldList} */
const recall = () => [
  number("context.recall.passages", "Old passages recalled in a turn"),
  number("context.recall.facts", "Facts recalled in a turn"),
  number("context.recall.min_match", "Weakest match to recall (0 to 1)"),
  check("context.recall.include_hidden", "Also recall messages that you hid"),
  ...advanced(
    number("context.recall.recent_messages", "Newest messages that recall answers to"),
    number("context.recall.assume_visible", "Messages taken to be in the prompt, if that is not known"),
    number("context.recall.wait_ms", "Longest wait for the index (ms)"),
  ),
];

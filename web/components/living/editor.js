/** Adding an item to any tier by hand, and editing one. */

import { button } from "../dom.js";
import { sentenceCase } from "../format.js";
import { formDialog } from "../panels/kit/blocks.js";
import { advanced, check, choice, longText, rows, text, words } from "../panels/kit/fields.js";
import { routeOf } from "./memory.js";
import { TIERS, typeName } from "./tiers.js";

/**
 * @import {FieldList, Option, Values} from "../panels/kit/form.js"
 * @import {Memory} from "./memory.js"
 * @typedef {{names: string[], parts: string[]}} Hints Names to suggest, and what a state card records.
 */

/** @type {Option[]} */
const IMPORTANCE = [
  [1, "Minor"],
  [2, "Worth knowing"],
  [3, "Core"],
];
/** @type {Option[]} */
const EXPIRY = [
  ["scene", "For this scene"],
  ["session", "For this chat"],
  ["permanent", "For good"],
];
const PROFILE_PARTS = ["character_state", "world_state", "relationship_matrix"];
const OWNED = ["long_term", "canon", "profiles"];

/** @type {(names: string[]) => Option[]} */
const named = (names) => names.map((name) => [name, typeName(name)]);
/** @type {(tier: string) => FieldList[number]} */
export const typeField = (tier) => choice("type", "Type", named(TIERS[tier].types ?? []));
export const aliasesField = words("aliases", "Other names", { help: "With commas between them." });
/** @type {(rows: number, label?: string) => FieldList[number]} */
const textField = (rows, label = "Text") => longText("text", label, { props: { rows, dir: "auto" } });
const mentions = words("entities", "Mentions", { help: "The entities that it is about, with commas between them." });

/** @type {(tier: string) => FieldList} */
const factFields = (tier) => [
  textField(3),
  typeField(tier),
  choice("importance", "Importance", IMPORTANCE),
  ...advanced(
    choice("expiry", "It holds", EXPIRY),
    words("triggers", "Triggers", { help: "When one of these words comes up, it is more likely to be sent." }),
    mentions,
    words("secret_to", "Known only to", { help: "Names. It becomes a spoiler, and no other speaker is told." }),
    tier === "long_term" && check("secondhand", "Heard secondhand"),
  ),
];

const descriptors = rows("descriptors", "Feelings", {
  help: "Only the six strongest are kept.",
  fields: [text("word", "Descriptor"), choice("magnitude", "Strength", named(["low", "medium", "high"]))],
  heading: ({ word }) => word || "New descriptor",
  adder: (add) => button("Add a descriptor", () => add([{ magnitude: "medium" }])),
});

/** @type {Record<string, (values: Values, hints: Hints) => FieldList>} */
const FIELDS = {
  long_term: () => factFields("long_term"),
  session: () => factFields("session"),
  summary: () => [textField(14)],
  canon: () => [textField(14)],
  scenes: () => [textField(5), ...advanced(mentions)],
  arcs: ({ resolved }) => [
    textField(3),
    resolved &&
      longText("resolution", "How it ended", { blank: "", help: "Canon is made from these.", props: { rows: 3 } }),
    ...advanced(mentions),
  ],
  profiles: () =>
    PROFILE_PARTS.map((part) => longText(["fields", part], sentenceCase(part), { blank: "", props: { rows: 4 } })),
  relationships: (_, { names }) => [
    text("subject", "Who", { suggestions: names }),
    text("target", "Towards whom", { suggestions: names }),
    descriptors,
  ],
  knowledge: ({ type }, { names }) => [
    text("subject", "Who", { suggestions: names }),
    typeField("knowledge"),
    type === "hiding" && text("target", "From whom", { suggestions: names, blank: "" }),
    textField(3, "What"),
  ],
  entities: () => [text("subject", "Name"), typeField("entities"), aliasesField],
  state: ({ fields }, { parts }) =>
    [...new Set([...parts, ...Object.keys(fields ?? {})])].map((part) =>
      text(["fields", part], sentenceCase(part), { blank: "" }),
    ),
};

/**
 * @param {Memory} memory
 * @param {string} tier
 * @param {Values} [item] With an `id` it is edited; without, it is what a new one starts from.
 * @param {{title?: string, confirm?: string, changes?: Values}} [options] `changes` are already made.
 */
export async function openEditor(memory, tier, item = {}, { title, confirm, changes } = {}) {
  const query = { q: tier === "state" ? item.subject : null, limit: 50 };
  const [{ characters }, entities] = await Promise.all([memory.overview(), memory.get("/entities", query)]);
  const parts = entities.items.find((/** @type {Values} */ { name }) => name === item.subject)?.state_fields ?? [];
  const names = [...new Set([...characters, ...entities.items].map(({ name }) => name))];
  const members = characters.map((/** @type {Values} */ { key, name }) => [key, name]);
  const whose = !item.id && OWNED.includes(tier) && members.length > 1 && choice("character", "Whose", members);
  const before = toForm(tier, item.id ? item : { ...blank(tier), character: memory.character, ...item });

  /** @param {Values} values */
  function submit(values) {
    const [old, edited] = [fromForm(before), fromForm(values)];
    if (item.id) return memory.send("PATCH", routeOf(item), patchBetween(old, edited));
    return memory.send("POST", "/facts", { ...edited, tier, character: whose ? edited.character : undefined });
  }

  formDialog(memory.host, {
    title: title ?? `${item.id ? "Edit" : "New"} ${TIERS[tier].noun}`,
    fields: (values) => [whose, ...FIELDS[tier](values, { names, parts })],
    values: { ...before, ...changes },
    confirm,
    submit,
  });
}

/** @param {string} tier */
const blank = (tier) => ({
  type: TIERS[tier].types?.[0],
  importance: 2,
  expiry: tier === "session" ? "session" : "permanent",
});

/** @type {(tier: string, item: Values) => Values} */
function toForm(tier, item) {
  if (tier !== "relationships") return item;
  const felt = Object.entries(item.fields ?? { "": "medium" });
  return { ...item, descriptors: felt.map(([word, magnitude]) => ({ word, magnitude })) };
}

/**
 * An empty box is a part that the item does not have.
 * @type {(values: Values) => Values}
 */
function fromForm({ descriptors, fields = {}, ...rest }) {
  const parts = descriptors?.map((/** @type {Values} */ { word, magnitude }) => [word, magnitude]);
  const filled = (parts ?? Object.entries(fields)).filter((/** @type {string[]} */ [, value]) => value);
  return { ...rest, fields: Object.fromEntries(filled) };
}

/**
 * A JSON merge patch of only what was changed, so that whatever a job wrote while the form was open stays.
 * @type {(old: Values, edited: Values) => Values}
 */
function patchBetween(old, edited) {
  const names = Object.keys({ ...old, ...edited });
  const changed = names.filter((name) => JSON.stringify(old[name]) !== JSON.stringify(edited[name]));
  /** @param {string} name */
  const change = (name) => (old[name]?.constructor === Object ? patchBetween(old[name], edited[name]) : edited[name]);
  return Object.fromEntries(changed.map((name) => [name, change(name) ?? null]));
}

/** Adding an item to any tier by hand, and editing one. */

import { catalog } from "../catalog.js";
import { button } from "../dom.js";
import { sentenceCase } from "../format.js";
import { formDialog } from "../panels/kit/blocks.js";
import { advanced, check, choice, longText, rows, text, words } from "../panels/kit/fields.js";
import { withBounds } from "../panels/kit/form.js";
import { routeOf } from "./memory.js";
import { tierNamed, typeOptions } from "./tiers.js";

/**
 * @import {FieldList, Option, Values} from "../panels/kit/form.js"
 * @import {Memory} from "./memory.js"
 * @import {Tier} from "../catalog.js"
 *
 * @typedef {object} Hints
 * @property {Tier} tier
 * @property {string[]} names To suggest.
 * @property {(subject?: string) => string[]} cardFieldsOf The fields that a card about this name records.
 *
 * @typedef {(values: Values, hints: Hints) => FieldList} FormOf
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

/** @type {(tier: string) => FieldList[number]} */
export const typeField = (tier) => choice("type", "Type", typeOptions(tier));
export const aliasesField = words("aliases", "Other names", { help: "With commas between them." });
/** @type {(rows: number, label?: string) => FieldList[number]} */
const textField = (rows, label = "Text") => longText("text", label, { props: { rows, dir: "auto" } });
const mentions = words("entities", "Mentions", { help: "The entities that it is about, with commas between them." });

/** @type {(names: string[], values: Values) => FieldList} */
const cardFields = (names, { fields }) =>
  [...new Set([...names, ...Object.keys(fields ?? {})])].map((name) =>
    text(["fields", name], sentenceCase(name), { blank: "" }),
  );

/**
 * The form that follows from a tier's declaration.
 * @type {FormOf}
 */
function declaredForm(values, { tier, names, cardFieldsOf }) {
  const { required, has_importance } = tier;
  return [
    required.includes("subject") && text("subject", "Name", { suggestions: names }),
    required.includes("target") && text("target", "Towards whom", { suggestions: names }),
    required.includes("text") && textField(tier.is_single ? 14 : 3),
    Object.keys(tier.types).length > 0 && typeField(tier.name),
    has_importance && choice("importance", "Importance", IMPORTANCE),
    ...(tier.is_card ? cardFields(cardFieldsOf(values.subject), values) : []),
    ...advanced(
      has_importance && choice("expiry", "It holds", EXPIRY),
      has_importance &&
        words("triggers", "Triggers", { help: "When one of these words comes up, it is more likely to be sent." }),
      tier.mentions_entities && mentions,
      tier.may_be_secret &&
        words("secret_to", "Known only to", { help: "Names. It becomes a spoiler, and no other speaker is told." }),
      has_importance && tier.needs_character && check("secondhand", "Heard secondhand"),
    ),
  ];
}

const STRENGTHS = ["low", "medium", "high"].map((name) => /** @type {Option} */ ([name, sentenceCase(name)]));
const descriptors = rows("descriptors", "Feelings", {
  help: "Only the six strongest are kept.",
  fields: [text("word", "Descriptor"), choice("magnitude", "Strength", STRENGTHS)],
  heading: ({ word }) => word || "New descriptor",
  adder: (add) => button("Add a descriptor", () => add([{ magnitude: "medium" }])),
});

/** Forms for the tiers that need more than their declaration says. @type {Record<string, FormOf>} */
const OWN_FORMS = {
  scenes: () => [textField(5), ...advanced(mentions)],
  arcs: ({ resolved }) => [
    textField(3),
    resolved &&
      longText("resolution", "How it ended", { blank: "", help: "Canon is made from these.", props: { rows: 3 } }),
    ...advanced(mentions),
  ],
  profiles: (_, { tier }) =>
    tier.card_fields[""].map((part) =>
      longText(["fields", part], sentenceCase(part), { blank: "", props: { rows: 4 } }),
    ),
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
  state: (values, { cardFieldsOf }) => cardFields(cardFieldsOf(values.subject), values),
};

/**
 * @param {Memory} memory
 * @param {string} tier
 * @param {Values} [item] With an `id` it is edited; without, it is what a new one starts from.
 * @param {{title?: string, confirm?: string, changes?: Values}} [options] `changes` are already made.
 */
export async function openEditor(memory, tier, item = {}, { title, confirm, changes } = {}) {
  const declared = tierNamed(tier);
  const query = { q: declared.is_card ? item.subject : null, limit: 50 };
  const [{ characters }, entities] = await Promise.all([memory.overview(), memory.get("/entities", query)]);
  /** @param {string} [subject] A name that is no known entity is offered the fields of every type. */
  function cardFieldsOf(subject) {
    const { card_fields } = declared;
    const entity = entities.items.find((/** @type {Values} */ { name }) => name === subject);
    return entity ? (card_fields[entity.type] ?? card_fields[""] ?? []) : Object.values(card_fields).flat();
  }
  const names = [...new Set([...characters, ...entities.items].map(({ name }) => name))];
  const members = characters.map((/** @type {Values} */ { key, name }) => [key, name]);
  const whose = !item.id && declared.needs_character && members.length > 1 && choice("character", "Whose", members);
  const before = toForm(tier, item.id ? item : { ...blank(declared), character: memory.character, ...item });

  /** @param {Values} values */
  function submit(values) {
    const [old, edited] = [fromForm(before), fromForm(values)];
    if (item.id) return memory.send("PATCH", routeOf(item), patchBetween(old, edited));
    return memory.send("POST", "/facts", { ...edited, tier, character: whose ? edited.character : undefined });
  }

  const form = OWN_FORMS[tier] ?? declaredForm;
  formDialog(memory.host, {
    title: title ?? `${item.id ? "Edit" : "New"} ${declared.noun}`,
    fields: withBounds(catalog().bounds.fact, (values) => [
      whose,
      ...form(values, { tier: declared, names, cardFieldsOf }),
    ]),
    values: { ...before, ...changes },
    confirm,
    submit,
  });
}

/** @param {Tier} tier */
const blank = ({ types, defaults }) => ({ type: Object.keys(types)[0], ...defaults });

/** @type {(tier: string, item: Values) => Values} */
function toForm(tier, item) {
  if (tier !== "relationships") return item;
  const felt = Object.entries(item.fields ?? { "": "medium" });
  return { ...item, descriptors: felt.map(([word, magnitude]) => ({ word, magnitude })) };
}

/**
 * Converts the form's values to an item. Fields that were left empty are dropped.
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

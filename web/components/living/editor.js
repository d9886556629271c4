/** Adding an item to any tier by hand, and editing one. */

import { catalog } from "../catalog.js";
import { button } from "../dom.js";
import { sentenceCase } from "../format.js";
import { formDialog, note } from "../panels/kit/blocks.js";
import { advanced, check, choice, longText, number, rows, text, words } from "../panels/kit/fields.js";
import { withBounds } from "../panels/kit/form.js";
import { audienceFields, peopleIn, withAudienceValues, withSecretTo } from "./audience.js";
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
 * @property {number} today The day on the story's clock.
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

const FOR_THE_CARD = "A fact that you write here belongs to the card, and holds in all its stories.";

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
      has_importance && tier.needs_character && check("secondhand", "Everyone has only heard of it"),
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
  clock: () => [
    text("fields.day", "Day", {
      help: "The story's first day is 1. Deadlines are counted from this day.",
      props: { inputmode: "numeric", pattern: "[0-9]{1,6}" },
    }),
    text("fields.time", "Time", { blank: "", help: "In any words, such as “dusk” or “noon on 3 March”." }),
  ],
  deadlines: (_, { today }) => [
    textField(3, "What is due"),
    number("due_in", "Days from now", { help: `In the story it is day ${today}. Today is 0, and tomorrow is 1.` }),
  ],
  entities: () => [text("subject", "Name"), typeField("entities"), aliasesField],
  state: (values, { cardFieldsOf }) => cardFields(cardFieldsOf(values.subject), values),
};

/**
 * @param {Memory} memory
 * @param {string} tier
 * @param {Values} [given] With an `id` it is edited; without, it is what a new one starts from.
 * @param {{title?: string, confirm?: string, changes?: Values}} [options] `changes` are already made.
 */
export async function openEditor(memory, tier, given = {}, { title, confirm, changes } = {}) {
  // A list may show it as one member knows it, or only in part.
  const item = given.id ? await memory.get(routeOf(given)) : given;
  const declared = tierNamed(tier);
  const query = { q: (declared.is_card && item.subject) || null, limit: 50 };
  const [overview, entities, cast] = await Promise.all([
    memory.overview(),
    memory.get("/entities", query),
    memory.get("/cast"),
  ]);
  const { characters, is_group, clock } = overview;
  const [people, today] = [peopleIn(overview, cast), clock?.day ?? 1];
  /** @param {string} [subject] A name that is no known entity is offered the fields of every type. */
  function cardFieldsOf(subject) {
    const { card_fields } = declared;
    const entity = entities.items.find((/** @type {Values} */ { name }) => name === subject);
    return entity ? (card_fields[entity.type] ?? card_fields[""] ?? []) : Object.values(card_fields).flat();
  }
  const names = [...new Set([...characters, ...entities.items].map(({ name }) => name))];
  const members = characters.map((/** @type {Values} */ { key, name }) => [key, name]);
  const whose = !item.id && declared.needs_character && is_group && ownerField(declared, members);
  const character = declared.may_be_secret ? null : memory.character;
  const start = toForm(tier, item.id ? item : { ...blank(declared), character, ...item }, today);
  const before = declared.may_be_secret ? withAudienceValues(start, people) : start;

  /** @param {Values} values */
  async function submit(values) {
    const [old, edited] = [before, values].map((one) =>
      fromForm(declared.may_be_secret ? withSecretTo(one) : one, today),
    );
    // A new card extends the one of that name, which may be a secret that is not on show.
    const secret_to = declared.is_card && !edited.secret_to?.length ? undefined : edited.secret_to;
    const added = { ...edited, tier, secret_to, character: whose ? edited.character : undefined };
    if (item.id) await memory.send("PATCH", routeOf(item), patchBetween(old, edited));
    else await memory.send("POST", "/facts", added);
    if (edited.secret_to?.length && !memory.spoilers)
      memory.host.notify("Saved. A secret is listed only while spoilers are shown.");
  }

  const form = OWN_FORMS[tier] ?? declaredForm;
  formDialog(memory.host, {
    title: title ?? `${item.id ? "Edit" : "New"} ${declared.noun}`,
    fields: withBounds(catalog().bounds.fact, (values) => [
      whose,
      ...form(values, { tier: declared, names, today, cardFieldsOf }),
      ...(declared.may_be_secret ? audienceFields(values, people, tier === "long_term" ? members : []) : []),
    ]),
    values: { ...before, ...changes },
    below: () => !item.id && !is_group && tier === "long_term" && note(FOR_THE_CARD),
    confirm,
    submit,
  });
}

/**
 * In a group, a new fact is the story's or one card's. An item that cannot be shared is always one member's.
 * @type {(tier: Tier, members: Option[]) => FieldList[number]}
 */
function ownerField({ may_be_secret }, members) {
  if (!may_be_secret) return choice("character", "Whose", members);
  /** @type {Option[]} */
  const cards = members.map(([key, name]) => [key, `${name} alone, in all stories`]);
  return choice("character", "It is for", [[null, "This story"], ...cards]);
}

/** @param {Tier} tier */
const blank = ({ types, defaults }) => ({ type: Object.keys(types)[0], ...defaults });

/** @type {(tier: string, item: Values, today: number) => Values} */
function toForm(tier, item, today) {
  if (tier === "clock") return { ...item, fields: { day: String(today), ...item.fields } };
  if (tier !== "relationships") return item;
  const felt = Object.entries(item.fields ?? { "": "medium" });
  return { ...item, descriptors: felt.map(([word, magnitude]) => ({ word, magnitude })) };
}

/**
 * Converts the form's values to an item. Fields that were left empty are dropped.
 * @type {(values: Values, today: number) => Values}
 */
function fromForm({ descriptors, due_in, fields = {}, ...rest }, today) {
  const parts = descriptors?.map((/** @type {Values} */ { word, magnitude }) => [word, magnitude]);
  const filled = (parts ?? Object.entries(fields)).filter((/** @type {string[]} */ [, value]) => value);
  return {
    ...rest,
    ...(typeof due_in === "number" && { due_day: today + due_in }),
    fields: Object.fromEntries(filled),
  };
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

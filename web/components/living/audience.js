/** Who may know an item, and in which stories it holds: in words for its card, and as fields for its form. */

import { pill } from "../panels/kit/blocks.js";
import { advanced, choice, choices, words } from "../panels/kit/fields.js";

/**
 * @import {FieldList, Option, Values} from "../panels/kit/form.js"
 * @import {Memory} from "./memory.js"
 */

/** @param {string[]} names */
const listed = (names) => new Intl.ListFormat("en").format(names);

/** @type {(memory: Memory, fact: Values) => (HTMLElement | false)[]} */
export function audiencePills(memory, { spoiler, secret_to, secondhand, for_card, character }) {
  return [
    spoiler && pill(secret_to.length ? `Known only to ${listed(secret_to)}` : "Spoiler", "error"),
    secondhand && pill("Only heard of"),
    for_card && pill(`In all of ${memory.nameOf(character)}'s stories`, "info"),
  ];
}

/** @type {(memory: Memory, fact: Values) => unknown[]} */
export function audienceNotes(memory, { tier, character, for_card, secret_to, witnesses, forgotten_by }) {
  /** @param {string[]} keys */
  const names = (keys) => listed(keys.map((key) => memory.nameOf(key)));
  const isOneMembers = memory.isGroup && !memory.character && !for_card && character && !character.startsWith("group:");
  return [
    isOneMembers && (tier === "long_term" ? `only ${names([character])} remembers it` : names([character])),
    witnesses.length > 0 && !secret_to.length && `witnessed by ${names(witnesses)}`,
    forgotten_by.length > 0 && `forgotten by ${names(forgotten_by)}`,
  ];
}

/**
 * Everyone who can be ticked as knowing a secret: the cards, a Narrator's characters and the player.
 * @param {Values} overview
 * @param {Values} cast
 * @returns {Option[]}
 */
export function peopleIn({ characters, player }, cast) {
  const roles = cast.kind === "narrator" ? cast.members.filter((/** @type {Values} */ one) => !one.retired) : [];
  const names = new Set([...characters, ...roles].map(({ name }) => name));
  if (player) names.add(player);
  return [...names].map((name) => [name, name === player ? `${name} (you)` : name]);
}

/** @type {(values: Values, people: Option[], members: Option[]) => FieldList} */
export const audienceFields = ({ is_secret }, people, members) => [
  choice("is_secret", "Who knows it", [
    [false, "Everyone"],
    [true, "Only some: it is a secret"],
  ]),
  is_secret && choices("knowers", "Known only to", people, { help: "No other speaker is told it." }),
  is_secret && words("other_knowers", "Others who know it", { help: "Names, with commas between them." }),
  ...advanced(
    !is_secret &&
      members.length > 1 &&
      choices("witnesses", "Witnessed by", members, {
        help: "The others have only heard of it. Tick nobody if all were there.",
      }),
  ),
];

/**
 * Splits an item's `secret_to` into the values of `audienceFields`.
 * @type {(item: Values, people: Option[]) => Values}
 */
export function withAudienceValues({ secret_to = [], ...item }, people) {
  /** @type {(name: string) => string | undefined} */
  const person = (name) => people.find(([one]) => one.toLowerCase() === name.toLowerCase())?.[0];
  return {
    ...item,
    is_secret: secret_to.length > 0,
    knowers: secret_to.flatMap((/** @type {string} */ name) => person(name) ?? []),
    other_knowers: secret_to.filter((/** @type {string} */ name) => !person(name)),
  };
}

/** @type {(values: Values) => Values} */
export function withSecretTo({ is_secret, knowers, other_knowers, ...item }) {
  const secret_to = is_secret ? [...new Set([...knowers, ...other_knowers])] : [];
  if (is_secret && !secret_to.length) throw new Error("Say who knows the secret, or choose “Everyone”.");
  return { ...item, secret_to };
}

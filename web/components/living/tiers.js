/** What the tiers and their types are called, and how they are coloured. */

import { h } from "../dom.js";
import { sentenceCase } from "../format.js";

/** @import {Child, Props} from "../dom.js" */

/**
 * @typedef {object} Tier
 * @property {string} title
 * @property {string} noun One of its items.
 * @property {string} about
 * @property {string[]} [types] The first is the default.
 */

/** @type {Record<string, Tier>} */
export const TIERS = {
  long_term: {
    title: "Long-term facts",
    noun: "fact",
    about: "What the character remembers in every chat.",
    types: ["fact", "relationship", "preference", "event"],
  },
  session: {
    title: "Session details",
    noun: "detail",
    about: "Finer points that stay in this chat.",
    types: ["detail", "scene", "revelation", "development"],
  },
  summary: { title: "Summary", noun: "summary", about: "The story so far, once it no longer fits in the prompt." },
  scenes: { title: "Scenes", noun: "scene", about: "A few lines on each scene that has ended." },
  arcs: { title: "Arcs", noun: "arc", about: "Promises, goals and mysteries. A pinned arc goes on in new chats." },
  canon: { title: "Canon", noun: "canon", about: "The character's history, from resolved arcs and the main facts." },
  profiles: { title: "Character profiles", noun: "profile", about: "How each character and their world stand now." },
  relationships: { title: "Relationships", noun: "relationship", about: "How one character feels about another." },
  knowledge: {
    title: "Perspectives & Secrets",
    noun: "perspective",
    about: "What each character knows, suspects, has wrong, has missed or hides.",
    types: ["knows", "suspects", "believes", "unaware", "hiding"],
  },
  entities: {
    title: "Entities",
    noun: "entity",
    about: "The people, places and things that the facts mention.",
    types: ["character", "place", "object", "faction", "concept", "unknown"],
  },
  state: { title: "State Ledger", noun: "state card", about: "Where everyone and everything is, and in what state." },
};

/** Blocks of the prompt that are no tier of the store. @type {Record<string, string>} */
const OTHER_BLOCKS = { recalled: "Recalled passages", triggered: "Triggered facts", repair: "Continuity note" };
export const BLOCKS = [...Object.keys(TIERS).filter((tier) => tier !== "entities"), ...Object.keys(OTHER_BLOCKS)];

/** Smart Memory's names, where they are not ours. @type {Record<string, string>} */
const MACRO_NAMES = { summary: "shortterm", long_term: "longterm", knowledge: "epistemic", state: "stateledger" };

/** @param {string} block */
export const macroName = (block) => MACRO_NAMES[block] ?? block;

/** @type {Record<string, string>} */
export const POSITIONS = {
  before_prompt: "Before the main prompt",
  after_prompt: "After the main prompt",
  in_chat: "In the chat",
};

/** @type {Record<string, string>} */
const TYPE_NAMES = { believes: "Wrongly believes", unaware: "Does not know" };

/** Degrees on the colour wheel, far apart among names that are seen together. @type {Record<string, number>} */
const HUES = {
  ...{ fact: 250, relationship: 350, preference: 145, event: 70 },
  ...{ detail: 200, scene: 110, revelation: 305, development: 35 },
  ...{ knows: 145, suspects: 70, believes: 25, unaware: 250, hiding: 305 },
  ...{ character: 50, place: 165, object: 95, faction: 15, concept: 285 },
  ...{ long_term: 250, session: 185, summary: 70, scenes: 130, arcs: 305, canon: 45, profiles: 220 },
  ...{ relationships: 350, knowledge: 280, state: 100, recalled: 160, triggered: 330, repair: 20 },
};

/** @param {string} tier */
export const tierName = (tier) => TIERS[tier]?.title ?? OTHER_BLOCKS[tier] ?? sentenceCase(tier);

/** @param {string} type */
export const typeName = (type) => TYPE_NAMES[type] ?? sentenceCase(type);

/** @type {(name: string) => number | undefined} */
export const hueOf = (name) => HUES[name];

/**
 * An element in the colour of a tier or a type.
 * @type {(name: string, props: Props, ...children: Child[]) => HTMLElement}
 */
export function hued(name, props, ...children) {
  const style = { ...props.style, "--lw-hue": hueOf(name) };
  return h("span", { ...props, style, class: [props.class, name in HUES ? "lw-hued" : "lw-hueless"] }, ...children);
}

/** @param {string} type */
export const typePill = (type) => hued(type, { class: "lw-pill" }, typeName(type));

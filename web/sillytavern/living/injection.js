/** Putting a turn's blocks into SillyTavern's prompt. */

import { context, on } from "../tavern-api.js";
import { placeEntries } from "./entry-placement.js";
import { escapeMacros, unescapeMacros } from "./macro-escape.js";
import { deferMacros, fillMacros, hasMacro, withDeferredMacros } from "./macros.js";

/**
 * @typedef {object} Block
 * @property {string} tier
 * @property {string} text
 * @property {keyof typeof POSITIONS} position
 * @property {number} depth
 * @property {keyof typeof ROLES} role
 * @property {boolean} macro It goes where its macro is, and nowhere else.
 *
 * @typedef {object} Injection
 * @property {Block[]} blocks
 * @property {import("./entry-placement.js").EntryName[]} told The lorebook entries that the blocks tell whole.
 */

const POSITIONS = { after_prompt: 0, in_chat: 1, before_prompt: 2 };
const ROLES = { system: 0, user: 1, assistant: 2 };
const PREFIX = "lorewright_context_";

/** @type {Injection} */
export const NOTHING = { blocks: [], told: [] };
let injected = NOTHING;

export const injectedBlocks = () => injected.blocks;

/**
 * Call this after everything that adds entries to a prompt has been installed.
 * @param {import("../chat/index.js").Session} session
 */
export function installInjection(session) {
  on(["CHAT_CHANGED"], () => inject(NOTHING));
  on(["WORLDINFO_ENTRIES_LOADED"], (lore) => session.pairing && placeEntries(lore, injected.told));
  on(["GENERATION_AFTER_COMMANDS"], (_type, _options, isDryRun) => isDryRun || deferMacros());
  on(["GENERATE_AFTER_COMBINE_PROMPTS"], (request) => finish(request, "prompt"));
  on(["CHAT_COMPLETION_PROMPT_READY"], ({ chat }) => {
    for (const message of chat) {
      finish(message, "content");
      if (Array.isArray(message.content)) for (const part of message.content) finish(part, "text");
    }
  });
}

/**
 * Replaces the last turn's blocks. Blocks that share a position go in as one, since SillyTavern would reorder them.
 * A block whose macro is not registered goes to its position instead.
 * @param {Injection} injection
 */
export function inject(injection) {
  injected = injection;
  const { blocks } = injection;
  const { extensionPrompts, setExtensionPrompt } = context();
  for (const key of Object.keys(extensionPrompts)) if (key.startsWith(PREFIX)) delete extensionPrompts[key];
  const byMacro = blocks.filter(({ macro, tier }) => macro && hasMacro(tier));
  for (const { text, position, depth, role } of blocks.filter((block) => !byMacro.includes(block))) {
    const key = PREFIX + [position, position === "in_chat" ? depth : 0, role].join("_");
    const joined = [extensionPrompts[key]?.value, escapeMacros(text)].filter(Boolean).join("\n\n");
    setExtensionPrompt(key, joined, POSITIONS[position], depth, false, ROLES[role]);
  }
  fillMacros(Object.fromEntries(byMacro.map(({ tier, text }) => [tier, escapeMacros(text)])));
}

/**
 * @param {Record<string, unknown>} holder Of a piece of a prompt that SillyTavern has done with.
 * @param {string} field
 */
function finish(holder, field) {
  const text = holder[field];
  if (typeof text === "string") holder[field] = unescapeMacros(withDeferredMacros(text));
}

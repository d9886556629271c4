/** Placement macros, which put a block where the card or the template wants it. */

import { catalog } from "../../components/catalog.js";
import { registerMacro } from "../chat/macros.js";
import { withCatalog } from "../saved-catalog.js";
import { context } from "../tavern-api.js";
import { hasSmartMemory } from "./smart-memory.js";

const MACRO = /\{\{\s*([\w-]+)\s*\}\}/g;

/** @type {Map<string, string>} The block of each macro that is ours. */
const registered = new Map();
/** @type {Record<string, string> | null} By block. Null while a turn's are awaited. */
let values = {};

const prefixes = () => (hasSmartMemory() ? ["lw-"] : ["lw-", "smartmemory-"]);

export function installPlacementMacros() {
  withCatalog(() => {
    for (const [block, { macro }] of Object.entries({ ...catalog().blocks, unified: { macro: "unified" } })) {
      for (const name of prefixes().map((prefix) => prefix + macro)) {
        registered.set(name, block);
        registerMacro(name, () => (values ? (values[block] ?? "") : `{{${name}}}`), `Living memory's ${block} block.`);
      }
    }
  });
}

/** @param {string} block */
export const hasMacro = (block) => [...registered.values()].includes(block);

/**
 * SillyTavern expands the card before it lets us ask for the turn's blocks, when all we have is the last speaker's.
 * Until `fillMacros`, each macro therefore stands for itself, and is expanded when the prompt is put together.
 */
export function deferMacros() {
  values = null;
}

/** @param {Record<string, string>} texts By block. */
export function fillMacros(texts) {
  values = texts;
}

/**
 * Expands the macros that are left in a prompt. SillyTavern does not expand the example dialogue a second time.
 * @param {string} prompt
 */
export function withDeferredMacros(prompt) {
  return prompt.replace(MACRO, (whole, name) => {
    const block = registered.get(name);
    if (block) return values?.[block] ?? "";
    // A device that has never received the catalog knows our macros only by their prefix. The model must not see them.
    return !catalog().tiers.length && prefixes().some((prefix) => name.toLowerCase().startsWith(prefix)) ? "" : whole;
  });
}

/**
 * The blocks whose macro is in a part of the card that is sent.
 * @param {Record<string, any>} card
 */
export function placedInCard({ description, personality, scenario, mes_example, data }) {
  const { chatMetadata: overrides, powerUserSettings: prefers } = context();
  const sent = [
    description,
    personality,
    overrides.scenario || scenario,
    overrides.mes_example || mes_example,
    prefers.prefer_character_prompt && (overrides.system_prompt || data?.system_prompt),
    prefers.prefer_character_jailbreak && data?.post_history_instructions,
    data?.extensions?.depth_prompt?.prompt,
  ];
  const names = [...sent.join("\n").matchAll(MACRO)].map(([, name]) => name.toLowerCase());
  return [...new Set(names.flatMap((name) => registered.get(name) ?? []))];
}

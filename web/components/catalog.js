/** What the service declares: kinds of job, tiers and the bounds of fields. A page loads it when it connects. */

/**
 * @typedef {{min?: number, max?: number, fractional?: boolean, max_length?: number, choices?: any[]}} Bounds
 * @typedef {Record<string, Bounds>} ModelBounds By a field's dotted path, in which `*` stands for any key.
 *
 * @typedef {object} Tier A tier of living memory. `TierDescription` in the service says what each field means.
 * @property {string} name
 * @property {string} label
 * @property {string} noun
 * @property {string} about
 * @property {Record<string, {label: string, hue?: number, spoiler: boolean}>} types
 * @property {string[]} required
 * @property {Record<string, any>} defaults
 * @property {Record<string, string[]>} card_fields
 * @property {string[]} statuses
 * @property {boolean} is_card
 * @property {boolean} is_single
 * @property {boolean} has_importance
 * @property {boolean} has_cap
 * @property {boolean} needs_character
 * @property {boolean} stored_per_member
 * @property {boolean} extracted
 * @property {boolean} consolidated
 * @property {boolean} mentions_entities
 * @property {boolean} may_be_secret
 * @property {boolean} suits_small_models
 *
 * @typedef {object} Catalog
 * @property {Record<string, {label: string, routine: boolean, may_spoil: boolean, undoable: boolean, params: ModelBounds}>} kinds
 * @property {Record<string, ModelBounds>} bounds By model, such as `settings` or `profile`.
 * @property {string[]} consolidation_tiers Their names, by number.
 * @property {Tier[]} tiers
 * @property {Record<string, {label: string, hue?: number, macro: string}>} blocks The prompt's blocks, by name.
 */

/** @type {Catalog} */
const EMPTY = { kinds: {}, bounds: {}, consolidation_tiers: [], tiers: [], blocks: {} };
let current = EMPTY;

/** The catalog, which is empty until one has been loaded. */
export const catalog = () => current;

/** @param {Partial<Catalog>} loaded */
export function setCatalog(loaded) {
  current = { ...EMPTY, ...loaded };
}

/**
 * @param {ModelBounds | undefined} model
 * @param {string[]} path
 * @returns {Bounds | undefined}
 */
export function boundsAt(model, path) {
  /** @param {string[]} parts */
  const matches = (parts) =>
    parts.length === path.length && parts.every((part, at) => part === "*" || part === path[at]);
  return Object.entries(model ?? {}).find(([pattern]) => matches(pattern.split(".")))?.[1];
}

/**
 * The attributes that make an `<input>` keep to the bounds.
 * @param {Bounds} [bounds]
 */
export function inputProps({ min, max, fractional, max_length } = {}) {
  return { min, max, step: fractional ? "any" : undefined, maxlength: max_length };
}

/**
 * The options of a field. The service says which values there are, and the screen may word and order them.
 * @param {readonly (readonly [any, string])[]} worded A null value stands for no choice, and always stays.
 * @param {any[] | undefined} choices
 * @param {(value: string) => string} word Makes a label for a value that the screen does not know.
 * @returns {readonly (readonly [any, string])[]}
 */
export function optionsAmong(worded, choices, word) {
  if (!choices) return worded;
  const unknown = choices.filter((choice) => !worded.some(([value]) => value === choice));
  return [
    ...worded.filter(([value]) => value === null || choices.includes(value)),
    ...unknown.map((choice) => /** @type {const} */ ([choice, word(String(choice))])),
  ];
}

/** Looks up the labels and colours of tiers, of their types and of the prompt's blocks in the catalog. */

import { catalog } from "../catalog.js";
import { h } from "../dom.js";
import { sentenceCase } from "../format.js";

/** @import {Child, Props} from "../dom.js" */

/** @type {Record<string, string>} */
export const POSITIONS = {
  before_prompt: "Before the main prompt",
  after_prompt: "After the main prompt",
  in_chat: "In the chat",
};

/** @param {string} name */
const findTier = (name) => catalog().tiers.find((tier) => tier.name === name);

/** @param {string} name */
export function tierNamed(name) {
  const tier = findTier(name);
  if (!tier) throw new Error(`This page does not know the kind of memory “${name}” yet. Reload it.`);
  return tier;
}

/** @param {string} name Of a tier or a block. */
export const tierLabel = (name) => (findTier(name) ?? catalog().blocks[name])?.label ?? sentenceCase(name);

/** @type {(tier: string, type: string) => {label: string, hue?: number}} */
export const typeOf = (tier, type) => findTier(tier)?.types[type] ?? { label: sentenceCase(type) };

/** @type {(tier: string) => [type: string, label: string][]} */
export const typeOptions = (tier) => Object.entries(tierNamed(tier).types).map(([type, { label }]) => [type, label]);

/**
 * An element in a colour, given in degrees on the colour wheel. Without a hue it is grey.
 * @type {(hue: number | undefined, props: Props, ...children: Child[]) => HTMLElement}
 */
export function coloured(hue, props, ...children) {
  const style = { ...props.style, "--lw-hue": hue };
  return h(
    "span",
    { ...props, style, class: [props.class, hue === undefined ? "lw-hueless" : "lw-hued"] },
    ...children,
  );
}

/** @type {(tier: string, type: string) => HTMLElement} */
export function typePill(tier, type) {
  const { hue, label } = typeOf(tier, type);
  return coloured(hue, { class: "lw-pill" }, label);
}

/** Reading what was typed after a slash command. */

import { ApiError } from "../../components/client.js";

const RANGE = /^(\d+)\s*[-–—]\s*(\d+)$/;
const TRAILING_RANGE = /(?:^|\s)(\d+\s*[-–—]\s*\d+)$/;
const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`;
const NAME = new RegExp(String.raw`^(?:${QUOTED}|.*?(?=\s*\{\{|$))`, "s");
const ASSIGNMENT = new RegExp(String.raw`\{\{([^{}]+)\}\}\s*=\s*(${QUOTED}|[^\s"']\S*)`, "gs");

/** @param {string} message */
export const badArgument = (message) => new ApiError({ code: "bad_argument", message });

/**
 * @param {string} text
 * @param {string} what
 */
export function readNumber(text, what) {
  if (!/^\d+$/.test(text.trim())) throw badArgument(`${what} must be a whole number, not “${text}”.`);
  return Number(text);
}

/** @param {string} text */
export function readRange(text) {
  const [, start, end] = text.trim().match(RANGE)?.map(Number) ?? [];
  if (start === undefined) throw badArgument(`“${text}” is not a range of messages such as 10-15.`);
  if (start > end) throw badArgument(`The range ${start}-${end} ends before it starts.`);
  return { start, end };
}

/**
 * `"Name" {{macro}}="value" 10-20`, where the macros, the range and the name's quotes are optional.
 * @param {string} text
 * @returns {{name: string, params: {macros: Record<string, string>, start?: number, end?: number}}}
 */
export function readRun(text) {
  const range = text.trim().match(TRAILING_RANGE);
  const rest = text.trim().slice(0, range?.index);
  const [name = ""] = rest.match(NAME) ?? [];
  const assignments = rest.slice(name.length);
  const stray = assignments.replace(ASSIGNMENT, "").trim();
  if (stray) throw badArgument(`“${stray}” is neither {{macro}}="value" nor a range such as 10-15.`);
  const macros = [...assignments.matchAll(ASSIGNMENT)].map(([, macro, value]) => [macro.trim(), unquoted(value)]);
  return { name: unquoted(name), params: { macros: Object.fromEntries(macros), ...(range && readRange(range[1])) } };
}

/** @param {string} text */
export function unquoted(text) {
  const [, , inner] = text.trim().match(/^(["'])(.*)\1$/s) ?? [];
  return inner?.replace(/\\(["'\\])/g, "$1") ?? text.trim();
}

/**
 * Finds an item by key or name, or by part of a name if only one matches. A wrong guess would cost a model call.
 * @template {{key: string, name: string}} Item
 * @param {Item[]} items
 * @param {string} wanted
 * @param {string} what
 */
export function pick(items, wanted, what) {
  const letters = wanted.toLowerCase();
  const exact = items.filter(({ key, name }) => key === wanted || name.toLowerCase() === letters);
  const found = exact.length || !wanted ? exact : items.filter(({ name }) => name.toLowerCase().includes(letters));
  if (found.length === 1) return found[0];
  const names = (found.length ? found : items).map(({ name }) => `“${name}”`).join(", ");
  if (found.length) throw badArgument(`“${wanted}” could mean ${names}.`);
  const trouble = wanted ? `There is no ${what} “${wanted}”.` : `Name a ${what}.`;
  throw badArgument(`${trouble} ${names ? `There are: ${names}.` : "There are none yet."}`);
}

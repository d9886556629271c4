/** What the tab provider needs of each of SillyTavern's APIs, and the parts that they share. */

import { context, load } from "../tavern-api.js";

/**
 * @typedef {object} TabRequest Without a prompt, it only asks for the model's name and context size.
 * @property {string | null} connection_profile
 * @property {boolean} webllm
 * @property {string} [prompt]
 * @property {number} max_tokens
 * @property {number} [temperature]
 * @property {object} [schema]
 *
 * @typedef {TabRequest & {prompt: string, signal: AbortSignal}} Question
 * @typedef {{status?: number, body: string}} Outcome What the model's server answered, in a format that the service reads.
 *
 * @typedef {object} Connection
 * @property {string} model
 * @property {number} contextTokens
 * @property {(text: string) => Promise<number>} count
 * @property {(question: Question) => Promise<Outcome>} generate
 */

/** A failure with one of the codes that the service knows from a tab. */
export class TabProblem extends Error {
  /** @type {(code: string, message: string) => TabProblem} */
  static of = (code, message) => Object.assign(new TabProblem(message), { code });
  code = "";
}

/** An error of the model's server, which the service classifies as it does any provider's. */
export class Refusal extends Error {
  /** @type {(status: number, body: string) => Refusal} */
  static of = (status, body) => Object.assign(new Refusal(body), { status });
  status = 500;
}

/** @type {(milliseconds: number) => Promise<void>} */
export const delay = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @type {(text: string) => Promise<number>} With the tokenizer that SillyTavern itself fits its prompts by. */
export const countTokens = (text) => context().getTokenCountAsync(text);

/**
 * @param {string} route
 * @param {object} body
 * @param {AbortSignal} signal
 */
export const post = (route, body, signal) =>
  fetch(`/api${route}`, { method: "POST", headers: context().getRequestHeaders(), body: JSON.stringify(body), signal });

/**
 * The answer of a route that does not stream. These report the model's error as JSON, often with status 200.
 * @type {(route: string, body: object, signal: AbortSignal) => Promise<any>}
 */
export async function generated(route, body, signal) {
  const response = await post(route, body, signal);
  const data = await response.json().catch(() => ({ error: { message: response.statusText } }));
  if (response.ok && !data.error) return data;
  if (typeof data.status === "string") throw Refusal.of(502, `${data.status}: ${data.response}`);
  const status = [data.status, response.status, 500].find((one) => one >= 400 && one < 600);
  throw Refusal.of(status, typeof data.response === "string" ? data.response : JSON.stringify(data));
}

/**
 * A reply in OpenAI's format.
 * @type {(text: string, finish: string, more?: {reasoning?: string, usage?: object}) => Outcome}
 */
export function completion(text, finish, { reasoning, usage } = {}) {
  const choice = { message: { content: text, reasoning }, finish_reason: finish };
  return { body: JSON.stringify({ choices: [choice], usage }) };
}

/**
 * Whether a text of this many tokens may have been stopped by its limit, for APIs that do not say. It allows for a
 * tokenizer that is not the model's own.
 * @type {(tokens: number, limit: number) => boolean}
 */
export const mayBeCut = (tokens, limit) => tokens >= limit * 0.75;

/**
 * The instruct template that a connection profile names, or else the current one. Null if instruct mode is off.
 * @param {Record<string, any> | null} saved
 */
export function instructTemplate(saved) {
  const { getPresetManager, powerUserSettings } = context();
  if (!saved?.instruct) return powerUserSettings.instruct.enabled ? powerUserSettings.instruct : null;
  if (saved["instruct-state"] === "false") return null;
  const template = getPresetManager("instruct").getCompletionPresetByName(saved.instruct);
  if (!template) throw TabProblem.of("preset_missing", `SillyTavern has no instruct template "${saved.instruct}".`);
  return template;
}

/**
 * The prompt as one turn of the user's, and the strings that end the answer. SillyTavern's `generateRaw` would run the
 * story's macros, and stop at a line that begins with a character's name.
 * @param {string} prompt
 * @param {object | null} template
 * @returns {Promise<{text: string, stop: string[]}>}
 */
export async function framed(prompt, template) {
  if (!template) return { text: `${prompt}\n\n`, stop: [] };
  const { name1, name2 } = context();
  const { formatInstructModeChat, formatInstructModePrompt, getInstructStoppingSequences } =
    await load("instruct-mode");
  return {
    text:
      formatInstructModeChat("", prompt, true, false, "", name1, name2, undefined, template) +
      formatInstructModePrompt("assistant", false, "", name1, name2, true, false, template),
    stop: getInstructStoppingSequences({ customInstruct: template, useStopStrings: false }),
  };
}

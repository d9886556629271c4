/** SillyTavern's Text Completion API: llama.cpp, KoboldCpp, Ollama, TabbyAPI and the hosted servers. */

import { context, load } from "../tavern-api.js";
import { completion, countTokens, framed, generated, instructTemplate, mayBeCut, TabProblem } from "./connection.js";

/** @import {Connection, Question} from "./connection.js" */

/** These settings shape a character's reply, and would garble or cut an answer of ours. */
const ROLE_PLAY_ONLY = {
  grammar_string: "",
  json_schema: null,
  negative_prompt: "",
  ban_eos_token: false,
  ignore_eos_token: false,
  min_length: 0,
};

/**
 * @param {Record<string, any> | null} saved A connection profile, or null for the current settings.
 * @returns {Promise<Connection>}
 */
export async function textCompletion(saved) {
  const { textCompletionSettings, CONNECT_API_MAP, getTextGenServer, maxContext, onlineStatus } = context();
  const { createTextGenGenerationData, getTextGenModel, setting_names } = await load("textgen-settings");
  const preset = presetOf(saved);
  const samplers = Object.entries(preset).filter(([name]) => setting_names.includes(name));
  const type = saved ? CONNECT_API_MAP[saved.api].type : textCompletionSettings.type;
  const settings = { ...textCompletionSettings, ...Object.fromEntries(samplers), ...ROLE_PLAY_ONLY, type };
  const server = saved?.["api-url"] || getTextGenServer(type);
  if (!server) throw TabProblem.of("connection_unfinished", "The SillyTavern connection names no address.");
  const model = saved?.model || getTextGenModel(settings);
  const contextTokens = Number(preset.max_length) || maxContext;
  const template = instructTemplate(saved);

  /** @param {Question} question */
  async function generate({ prompt, max_tokens, temperature, schema, signal }) {
    const { text, stop } = await framed(prompt, template);
    const sampling = temperature === undefined ? {} : { temp: temperature, dynatemp: false };
    const fields = {
      ...createTextGenGenerationData({ ...settings, ...sampling, json_schema: schema }, model, text, max_tokens),
      api_server: server,
      secret_id: saved?.["secret-id"],
      stop,
      stopping_strings: stop,
      truncation_length: contextTokens,
      num_ctx: contextTokens,
      stream: false,
    };
    return outcomeOf(await generated("/backends/text-completions/generate", fields, signal), max_tokens, stop);
  }
  return { model: model || (saved ? type : onlineStatus), contextTokens, count: countTokens, generate };
}

/** @param {Record<string, any> | null} saved */
function presetOf(saved) {
  if (!saved?.preset) return {};
  const preset = context().getPresetManager("textgenerationwebui").getCompletionPresetByName(saved.preset);
  if (!preset) throw TabProblem.of("preset_missing", `SillyTavern has no Text Completion preset "${saved.preset}".`);
  return preset;
}

/**
 * Reads the formats of OpenAI's completions, of llama.cpp's and of Ollama's.
 * @param {any} data
 * @param {number} limit
 * @param {string[]} stop
 */
async function outcomeOf(data, limit, stop) {
  if (data.truncated) throw TabProblem.of("context_overflow", "The prompt and the reply filled the server's context.");
  /** @type {string} */
  const written = context().extractMessageFromData(data, "textgenerationwebui");
  const text = stop.reduce((kept, ending) => kept.split(ending)[0], written);
  const [choice] = data.choices ?? [];
  const told = choice?.finish_reason ?? data.done_reason ?? (data.stopped_limit ? "limit" : data.stop_type);
  const finish = told ?? (mayBeCut(await countTokens(written), limit) ? "limit" : "stop");
  // Ollama's count of the prompt is left out, because some builds omit what they had cached.
  const counted = { prompt_tokens: data.tokens_evaluated, completion_tokens: data.tokens_predicted ?? data.eval_count };
  const more = { reasoning: choice?.reasoning ?? data.thinking, usage: data.usage ?? counted };
  return completion(text, finish === "limit" ? "length" : finish, more);
}

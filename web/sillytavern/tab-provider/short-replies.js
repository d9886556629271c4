/** NovelAI, AI Horde and KoboldAI. They write only a few hundred tokens at a time, so an answer is made in pieces. */

import { context, load } from "../tavern-api.js";
import { completion, countTokens, framed, generated, instructTemplate, mayBeCut } from "./connection.js";

/** @import {Connection, Question} from "./connection.js" */

const NOVELAI_CONTEXT = 8182;
const SHORTEST_PIECE = 16;

/** @returns {Promise<Connection>} */
export async function novelAi() {
  const novel = await load("nai-settings");
  const { model_novel: model, preset_settings_novel: presetName } = novel.nai_settings;
  const preset = novel.novelai_settings[novel.novelai_setting_names[presetName]] ?? {};
  const forThePlan = (model.includes("kayra") && novel.getKayraMaxContextTokens()) || NOVELAI_CONTEXT;
  const pieceTokens = model.includes("clio") ? 150 : novel.getNovelMaxResponseTokens();

  /** @param {Question} question */
  const generate = (question) =>
    inPieces(question, pieceTokens, async (written, limit) => {
      // Braces are how NovelAI's models are given an instruction.
      const text = `{ ${question.prompt} }\n${written}`;
      const fields = novel.getNovelGenerationData(text, preset, limit, false, false, null, "quiet");
      const own = { stop_sequences: undefined, prefix: "special_instruct", ...temperatureOf(question) };
      return (await generated("/novelai/generate", { ...fields, ...own }, question.signal)).output;
    });
  const contextTokens = Math.min(context().maxContext, NOVELAI_CONTEXT, forThePlan);
  return { model, contextTokens, count: countTokens, generate };
}

/** @type {(saved: Record<string, any> | null) => Promise<Connection>} */
export async function kobold(saved) {
  const { amount_gen } = await load("../script");
  const address = saved?.["api-url"] ? { api_server: saved["api-url"] } : {};
  const limits = { maxContextLength: context().maxContext, maxLength: amount_gen };
  return koboldLike("KoboldAI", saved, limits, false, async (fields, signal) => {
    const { results } = await generated("/backends/kobold/generate", { ...fields, ...address }, signal);
    return results[0].text;
  });
}

/** @type {(saved: Record<string, any> | null) => Promise<Connection>} */
export async function horde(saved) {
  const [{ amount_gen }, api] = await Promise.all([load("../script"), load("horde")]);
  if (!document.querySelector("#horde_model option[value]:checked")) {
    // The page lists the models only once the Horde is its API. Listing them drops a choice that is offline just now.
    const chosen = api.horde_settings.models;
    await api.getHordeModels(false);
    api.horde_settings.models = chosen;
  }
  const limits = await api.adjustHordeGenerationParams(context().maxContext, amount_gen);
  return koboldLike(api.horde_settings.models.join(", "), saved, limits, true, async (fields, signal) => {
    return (await api.generateHorde(fields.prompt, fields, signal, false)).text;
  });
}

/**
 * @param {string} model
 * @param {Record<string, any> | null} saved
 * @param {{maxContextLength: number, maxLength: number}} limits
 * @param {boolean} isHorde
 * @param {(fields: Record<string, any>, signal: AbortSignal) => Promise<string>} send
 * @returns {Promise<Connection>}
 */
async function koboldLike(model, saved, { maxContextLength, maxLength }, isHorde, send) {
  const kai = await load("kai-settings");
  const preset = kai.koboldai_settings[kai.koboldai_setting_names[kai.kai_settings.preset_settings]] ?? {};
  const template = instructTemplate(saved);

  /** @param {Question} question */
  async function generate(question) {
    const { text, stop } = await framed(question.prompt, template);
    /** @type {(written: string, limit: number) => Promise<string>} */
    function write(written, limit) {
      const fields = kai.getKoboldGenerationData(text + written, preset, limit, maxContextLength, isHorde, "quiet");
      const own = { stop_sequence: stop, grammar: undefined, use_default_badwordsids: false };
      return send({ ...fields, ...own, ...temperatureOf(question) }, question.signal);
    }
    return inPieces(question, maxLength, write, stop);
  }
  return { model, contextTokens: maxContextLength, count: countTokens, generate };
}

/**
 * Has the model continue its own answer until a piece ends early, its JSON is whole, or the reply's limit is reached.
 * @param {Question} question
 * @param {number} pieceTokens
 * @param {(written: string, limit: number) => Promise<string>} write
 * @param {string[]} [stop]
 */
async function inPieces({ max_tokens, schema, signal }, pieceTokens, write, stop = []) {
  let written = "";
  for (let left = max_tokens; left >= SHORTEST_PIECE; ) {
    signal.throwIfAborted();
    const limit = Math.min(left, pieceTokens);
    const piece = await write(written, limit);
    written += piece;
    const answer = stop.reduce((kept, ending) => kept.split(ending)[0], written);
    const hasEnded = answer !== written || (schema && holdsWholeJson(written));
    if (hasEnded || !mayBeCut(await countTokens(piece), limit)) return completion(answer, "stop");
    left -= limit;
  }
  return completion(written, "length");
}

/** @param {string} text */
function holdsWholeJson(text) {
  try {
    return Boolean(JSON.parse(text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1)));
  } catch {
    return false;
  }
}

/** @param {Question} question */
const temperatureOf = ({ temperature }) => (temperature === undefined ? {} : { temperature });

/** The APIs that take messages, and so need no instruct template: Chat Completion and the WebLLM extension. */

import { context, load } from "../tavern-api.js";
import { completion, countTokens, mayBeCut, post, TabProblem } from "./connection.js";

/** @import {Connection, Question} from "./connection.js" */

const USUAL_WEBLLM_CONTEXT = 4096;

/** @returns {Promise<Connection>} */
export async function chatCompletion() {
  const { chatCompletionSettings, getChatCompletionModel } = context();
  const { createGenerationParameters } = await load("openai");
  const model = getChatCompletionModel();

  /** @param {Question} question */
  async function generate({ prompt, max_tokens, temperature = chatCompletionSettings.temp_openai, schema, signal }) {
    const own = { openai_max_tokens: max_tokens, temp_openai: temperature, enable_web_search: false };
    const jsonSchema = schema && { name: "reply", strict: true, value: schema };
    const { generate_data: fields } = await createGenerationParameters(
      { ...chatCompletionSettings, ...own, request_images: false, openrouter_middleout: "off" },
      model,
      "quiet",
      [{ role: "user", content: prompt }],
      { jsonSchema },
    );
    // Only a streamed call keeps an error's status and text, and every source's reason for stopping.
    const response = await post(
      "/backends/chat-completions/generate",
      { ...fields, stop: undefined, stream: true },
      signal,
    );
    return { status: response.statusText === "Unauthorized" ? 401 : response.status, body: await response.text() };
  }
  return { model: model ?? "", contextTokens: chatCompletionSettings.openai_max_context, count: countTokens, generate };
}

/** @returns {any} The engine of SillyTavern's WebLLM extension, if that is installed. */
export const webLlmEngine = () => Reflect.get(globalThis, "SillyTavern").llm;

/** @returns {Promise<Connection>} */
export async function webLlm() {
  const engine = webLlmEngine();
  if (!engine) throw TabProblem.of("connection_missing", "SillyTavern's WebLLM extension is not installed.");
  const chosen = context().extensionSettings.webllm?.model;
  const model = engine.getCurrentModelInfo() ?? engine.getModels().find((/** @type {any} */ { id }) => id === chosen);
  if (!model) throw TabProblem.of("connection_unfinished", "No model is chosen in the WebLLM extension.");

  /** @param {Question} question */
  async function generate({ prompt, max_tokens, temperature }) {
    await engine.loadModel(model.id);
    const options = { max_tokens, ...(temperature === undefined ? {} : { temperature }) };
    const text = await engine.generateChatPrompt([{ role: "user", content: prompt }], options);
    return completion(text, mayBeCut(await countTokens(text), max_tokens) ? "length" : "stop");
  }
  return { model: model.id, contextTokens: model.context_size ?? USUAL_WEBLLM_CONTEXT, count: countTokens, generate };
}

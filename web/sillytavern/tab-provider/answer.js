/** Answers one request of the service with the connection that its profile names. */

import { context } from "../tavern-api.js";
import { chatCompletion, webLlm } from "./chat-apis.js";
import { delay, Refusal, TabProblem } from "./connection.js";
import { horde, kobold, novelAi } from "./short-replies.js";
import { textCompletion } from "./text-completion.js";

/** @import {Connection, TabRequest} from "./connection.js" */

/** @type {Record<string, (saved: Record<string, any> | null) => Promise<Connection>>} By SillyTavern's `main_api`. */
const APIS = {
  textgenerationwebui: textCompletion,
  kobold,
  koboldhorde: horde,
  novel: novelAi,
  openai: chatCompletion,
};
/** For the instruct template, and for a tokenizer that is not the model's own. */
const MARGIN = { tokens: 64, share: 1.05 };
const SHORTEST_USEFUL_REPLY = 256;
const TIME_TO_UNLOAD = 3000;
const LONGEST_NAME = 200;
const LONGEST_MESSAGE = 1000;

/**
 * Never fails: what goes wrong is part of the answer.
 * @type {(request: TabRequest, signal: AbortSignal) => Promise<object>}
 */
export async function answerTo(request, signal) {
  let known = {};
  try {
    const connection = await connectionFor(request);
    known = { model: connection.model.slice(0, LONGEST_NAME), context_tokens: connection.contextTokens || null };
    const { prompt } = request;
    if (prompt === undefined) return known;
    const max_tokens = await roomForReply(connection, prompt, request.max_tokens);
    return { ...known, ...(await connection.generate({ ...request, prompt, max_tokens, signal })) };
  } catch (/** @type {any} */ error) {
    if (error instanceof Refusal) return { status: error.status, body: error.message };
    const isOwn = error instanceof TabProblem;
    // A page that is being reloaded sees its requests fail first. The pause keeps it from reporting that.
    if (!isOwn) await delay(TIME_TO_UNLOAD);
    const message = isOwn ? error.message : `SillyTavern could not make the call: ${error?.message ?? error}`;
    return {
      ...known,
      problem: { code: isOwn ? error.code : "provider_error", message: message.slice(0, LONGEST_MESSAGE) },
    };
  }
}

/** @param {TabRequest} request */
function connectionFor({ connection_profile: wanted, webllm }) {
  const { mainApi, extensionSettings, CONNECT_API_MAP } = context();
  if (webllm) return webLlm();
  if (!wanted) return APIS[mainApi](null);
  /** @type {Record<string, any>[]} */
  const profiles = extensionSettings.connectionManager?.profiles ?? [];
  const saved = profiles.find(({ id }) => id === wanted) ?? profiles.find(({ name }) => name === wanted);
  if (!saved) {
    throw TabProblem.of("connection_missing", `SillyTavern no longer has the connection profile "${wanted}".`);
  }
  const api = CONNECT_API_MAP[saved.api]?.selected;
  if (api === "openai") {
    const message = `"${saved.name}" is a Chat Completion profile. Use it "Through SillyTavern", which needs no tab.`;
    throw TabProblem.of("not_text_completion", message);
  }
  if (!api) throw TabProblem.of("connection_unfinished", `The connection profile "${saved.name}" names no API.`);
  return APIS[api](saved);
}

/**
 * These servers drop the start of a prompt that leaves less than the reply's limit, so the limit gives way first.
 * @type {(connection: Connection, prompt: string, wanted: number) => Promise<number>}
 */
async function roomForReply({ contextTokens, count }, prompt, wanted) {
  const left = contextTokens - Math.ceil((await count(prompt)) * MARGIN.share) - MARGIN.tokens;
  if (left >= Math.min(wanted, SHORTEST_USEFUL_REPLY)) return Math.min(wanted, left);
  const message = `The prompt leaves too little of SillyTavern's context of ${contextTokens} tokens for a reply.`;
  throw TabProblem.of("context_overflow", message);
}

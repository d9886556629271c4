/** Ready-made profiles for the connections that the user has already set up in SillyTavern. */

import { storedPairing } from "./pairing/link.js";
import { describePlugin } from "./relay.js";
import { webLlmEngine } from "./tab-provider/chat-apis.js";
import { context, load } from "./tavern-api.js";

/** @import {ProfileOffer} from "../components/host.js" */

const CURRENT = "Current SillyTavern Settings";
const TEXT_COMPLETION = "textgenerationwebui";
/** SillyTavern's names for these servers are ours too. */
const OWN_PROVIDERS = ["ollama", "koboldcpp", "openrouter"];
/** These need a key, which only SillyTavern has. */
const HOSTED = ["mancer", "dreamgen", "togetherai", "infermaticai", "featherless", "openrouter", "huggingface"];
/** @type {Record<string, string>} Where OpenAI's format is served, if not at /v1. */
const API_PATHS = { mancer: "/oai/v1", dreamgen: "/api/openai/v1", ollama: "", koboldcpp: "" };
/** A tab makes one call at a time, usually to the model that also plays the characters. */
const IN_A_TAB = { provider: "tab", max_concurrency: 1, waits_for_replies: true };

/**
 * The best way to call the connection in use comes first.
 * @returns {Promise<ProfileOffer[]>}
 */
export async function connectionOffers() {
  const { accountsEnabled, getCurrentUserHandle } = await load("user");
  // This device's address for SillyTavern may not work from Lorewright. The plugin knows one that does, if any.
  const ownAddress = storedPairing()?.byPlugin ? (await describePlugin())?.tavernUrl : location.origin;
  const tavern = {
    provider: "sillytavern",
    base_url: ownAddress ?? location.origin,
    account: accountsEnabled ? getCurrentUserHandle() : null,
  };
  const { mainApi, extensionSettings, CONNECT_API_MAP, getTextGenServer } = context();
  const current = [{ label: CURRENT, name: CURRENT, profile: tavern }];
  const inTab = ownAddress ? [] : withTab([], mainApi, "Connection in use", CURRENT);
  /** @type {any[]} */
  const saved = extensionSettings.connectionManager?.profiles ?? [];
  const named = saved.flatMap(({ id, name, mode, api, model, "api-url": address }) => {
    const label = `Connection profile: ${name}`;
    if (mode === "cc") return [{ label, name, profile: { ...tavern, connection_profile: id } }];
    // SillyTavern saves no address for a hosted server.
    const { type } = CONNECT_API_MAP[api] ?? {};
    const direct = sameServer(label, name, address || (type && getTextGenServer(type)), type ?? api, { model });
    return withTab(direct, type, label, name, { connection_profile: id });
  });
  const webLlm = webLlmEngine()
    ? [{ label: "WebLLM (in a tab)", name: "WebLLM", profile: { ...IN_A_TAB, webllm: true } }]
    : [];
  return [...(mainApi === "openai" ? [...inTab, ...current] : await textCompletionInUse()), ...named, ...webLlm];
}

/**
 * Adds the offer to call through a tab. It comes first if a direct profile would lack its key.
 * @type {(direct: ProfileOffer[], api: string, label: string, name: string, fields?: object) => ProfileOffer[]}
 */
function withTab(direct, api, label, name, fields = {}) {
  const tab = { label: `${label} (in a tab)`, name: `${name} (tab)`, profile: { ...IN_A_TAB, ...fields } };
  return HOSTED.includes(api) ? [tab, ...direct] : [...direct, tab];
}

async function textCompletionInUse() {
  const { mainApi, getTextGenServer, textCompletionSettings, onlineStatus, maxContext } = context();
  const address = {
    [TEXT_COMPLETION]: getTextGenServer(),
    kobold: (await load("kai-settings")).kai_settings.api_server,
  };
  // Once connected, SillyTavern shows the loaded model's name as its status.
  const chosen = mainApi === TEXT_COMPLETION && textCompletionSettings[`${textCompletionSettings.type}_model`];
  const model = chosen || (onlineStatus !== "no_connection" && onlineStatus);
  const name = "Text Completion server";
  const api = mainApi === TEXT_COMPLETION ? textCompletionSettings.type : mainApi;
  const known = { model, context_tokens: maxContext };
  const direct = sameServer(`${name} in use`, name, Reflect.get(address, mainApi), api, known);
  return withTab(direct, api, "Connection in use", CURRENT);
}

/**
 * Text Completion servers without a provider of their own also speak OpenAI's chat format, and then apply the model's own template.
 * @param {string} label
 * @param {string} name
 * @param {string | undefined} address
 * @param {string} api Which kind of server it is.
 * @param {{model?: string | false, context_tokens?: number}} known
 * @returns {ProfileOffer[]}
 */
function sameServer(label, name, address, api, known) {
  if (!address || !/^https?:/i.test(address) || !URL.canParse(address)) return [];
  const { origin, pathname } = new URL(address);
  const root = pathname.replace(/\/(v1\/?)?$/, "");
  // KoboldAI's address ends in /api, which is not part of the chat route; OpenRouter's is.
  const base_url = origin + (api === "openrouter" ? root : root.replace(/\/api$/, "")) + (API_PATHS[api] ?? "/v1");
  const server = { provider: OWN_PROVIDERS.includes(api) ? api : "openai", base_url };
  // One call at a time leaves a local server free for the role-play.
  const profile = { ...server, ...known, model: known.model || "default", max_concurrency: 1 };
  return [{ label: `${label} (same server${HOSTED.includes(api) ? ", needs its key" : ""})`, name, profile }];
}

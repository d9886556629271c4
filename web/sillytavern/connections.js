/** Ready-made profiles for the connections that the user has already set up in SillyTavern. */

import { context, load } from "./tavern-api.js";

/** @import {ProfileOffer} from "../components/host.js" */

const CURRENT = "Current SillyTavern Settings";
const TEXT_COMPLETION = "textgenerationwebui";
/** SillyTavern's names for these servers are ours too. */
const OWN_PROVIDERS = ["ollama", "koboldcpp"];

/**
 * The connection in use comes first, if there is a way to call it.
 * @returns {Promise<ProfileOffer[]>}
 */
export async function connectionOffers() {
  const { accountsEnabled, getCurrentUserHandle } = await load("user");
  const tavern = {
    provider: "sillytavern",
    base_url: location.origin,
    account: accountsEnabled ? getCurrentUserHandle() : null,
  };
  const { mainApi, extensionSettings } = context();
  const current = { label: CURRENT, name: CURRENT, profile: tavern };
  /** @type {any[]} */
  const saved = extensionSettings.connectionManager?.profiles ?? [];
  const named = saved.flatMap(({ id, name, mode, api, model, "api-url": address }) =>
    mode === "cc"
      ? [{ label: `Connection profile: ${name}`, name, profile: { ...tavern, connection_profile: id } }]
      : sameServer(`Connection profile: ${name} (same server)`, name, address, api, { model }),
  );
  return [...(mainApi === "openai" ? [current] : await textCompletionInUse()), ...named];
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
  return sameServer(`${name} in use`, name, Reflect.get(address, mainApi), api, { model, context_tokens: maxContext });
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
  const { origin, pathname, hostname } = new URL(address);
  const root = pathname.replace(/\/(v1\/?)?$/, "");
  // KoboldAI's address ends in /api, which is not part of the chat route; OpenRouter's is.
  const base_url = origin + (hostname === "openrouter.ai" ? root : root.replace(/\/api$/, ""));
  const server = OWN_PROVIDERS.includes(api)
    ? { provider: api, base_url }
    : { provider: "openai", base_url: `${base_url}/v1` };
  // One call at a time leaves a local server free for the role-play.
  const profile = { ...server, ...known, model: known.model || "default", max_concurrency: 1 };
  return [{ label, name, profile }];
}

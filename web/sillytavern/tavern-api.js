/** SillyTavern itself: its context, its server, and the few things that only its modules export. */

import { ApiError } from "../components/client.js";

/** @param {string} name One of SillyTavern's own modules, from its `scripts` folder. */
export const load = (name) => import(new URL(`scripts/${name}.js`, document.baseURI).href);
const [core, groupChats, personas, utils, worldInfo] = await Promise.all(
  ["../script", "group-chats", "personas", "utils", "world-info"].map(load),
);

const ATTACHMENT_TIMEOUT = 10_000;

/** @type {(text: string) => number} */
export const hash = utils.getStringHash;

/** @type {Map<string, any>} */
export const lorebookCache = worldInfo.worldInfoCache;

/** SillyTavern's context. It is a snapshot, so call this again after every `await`. */
export function context() {
  return Reflect.get(globalThis, "SillyTavern").getContext();
}

/** @returns {Record<string, any>} Lorewright's part of the account's settings, which every device shares. */
export const ownSettings = () => context().extensionSettings.lorewright ?? {};

/** @param {Record<string, unknown>} changes */
export function saveOwnSettings(changes) {
  const { extensionSettings, saveSettingsDebounced } = context();
  extensionSettings.lorewright = { ...ownSettings(), ...changes };
  saveSettingsDebounced();
}

/** This browser's own storage. It only ever saves work, so losing it or being refused it does no harm. */
export const deviceStore = {
  /** @type {(key: string) => Promise<any>} */
  get: (key) => forage.getItem(key).catch(() => null),
  /** @type {(key: string, value: unknown) => Promise<unknown>} */
  set: (key, value) => forage.setItem(key, value).catch(() => null),
};
const forage = Reflect.get(globalThis, "SillyTavern").libs.localforage.createInstance({ name: "Lorewright" });

/**
 * @param {string[]} events Keys of SillyTavern's `eventTypes`.
 * @param {(...args: any[]) => unknown} listener SillyTavern waits for what it returns.
 */
export function on(events, listener) {
  const { eventSource, eventTypes } = context();
  for (const name of events) eventSource.on(eventTypes[name], listener);
}

/** @returns {string} The avatar file of the selected persona. */
export const selectedPersona = () => personas.user_avatar;

export function isGenerating() {
  return "generating" in document.body.dataset;
}

/** Whether a group's turn has been asked for and has not begun. Each member's reply is then a generation of its own. */
export function isGroupTurnStarting() {
  return Boolean(context().groupId) && !groupChats.is_group_generating;
}

/** Resolves at a moment when SillyTavern is not saving a chat. */
export async function betweenSaves() {
  while (core.isChatSaving) await utils.delay(20);
}

/**
 * Saves the chat as it is at this very moment. The context's `saveChat` first waits a tenth of a second: if the user
 * switches chats just then, it writes an empty chat over the file that is being opened.
 * @returns {Promise<void>}
 */
export function saveChatNow() {
  const { groupId } = context();
  return groupId ? groupChats.saveGroupChat(groupId, false) : core.saveChat();
}

/**
 * Posts to a route of SillyTavern's own server.
 * @param {string} route
 * @param {object} body
 * @returns {Promise<any>}
 */
export async function postToTavern(route, body) {
  const request = { method: "POST", headers: context().getRequestHeaders(), body: JSON.stringify(body) };
  const response = await fetch(`/api${route}`, request).catch(() => null);
  if (response?.ok) return response.json();
  throw new ApiError({
    code: "sillytavern_failed",
    message: `SillyTavern's server ${response ? `answered ${route} with HTTP ${response.status}` : "does not answer"}.`,
    hint: "Check that it is running, then reload the page.",
  });
}

/**
 * The text of an attached file, or null if there is no such file. An imported chat may name any address, so only
 * SillyTavern's own folder of files is read.
 * @param {string} url
 */
export async function readAttachment(url) {
  const [file, folder] = [new URL(url, document.baseURI), new URL("user/files/", document.baseURI)];
  if (!file.href.startsWith(folder.href)) return null;
  const response = await fetch(file, { signal: AbortSignal.timeout(ATTACHMENT_TIMEOUT) });
  if (response.status === 404) return null;
  if (!response.ok) throw new Error(`SillyTavern answered ${url} with HTTP ${response.status}.`);
  return response.text();
}

/**
 * @param {string} message
 * @param {import("../components/host.js").Level} [level]
 */
export function toast(message, level = "info") {
  Reflect.get(globalThis, "toastr")[level](message, "Lorewright", { escapeHtml: true, preventDuplicates: true });
}

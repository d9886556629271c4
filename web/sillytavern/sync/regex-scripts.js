/** Giving the service the regex scripts that SillyTavern runs on this chat's prompts, so that jobs read the same text. */

import { ApiError, path } from "../../components/client.js";
import { describe } from "../../components/dom.js";
import { context, load, toast } from "../tavern-api.js";

/** @import {Client} from "../../components/client.js" */
/** @import {ChatView} from "./identity.js" */
/** @import {Place} from "./open-chat.js" */

const MOST_SCRIPTS = 200;

const engine = await load("extensions/regex/engine");
const { isEqual } = Reflect.get(globalThis, "SillyTavern").libs.lodash;

/** @type {unknown} The scripts that the service last refused. They are not sent again. */
let refused;

/**
 * The enabled prompt-only scripts, in SillyTavern's order. A group gets those of all its members, since SillyTavern
 * runs each member's in their turn.
 * @param {Place} place
 * @returns {object[]}
 */
function promptScripts({ owner, group }) {
  const { extensionSettings, characters, groups } = context();
  if (extensionSettings.disabledExtensions.includes("regex")) return [];
  /** @type {string[]} */
  const avatars = group ? (groups.find((/** @type {any} */ one) => one.id === owner)?.members ?? []) : [owner];
  const cards = avatars.map((avatar) => characters.find((/** @type {any} */ one) => one.avatar === avatar));
  const { GLOBAL, PRESET } = engine.SCRIPT_TYPES;
  const scripts = [
    ...[GLOBAL, PRESET].flatMap((type) => engine.getScriptsByType(type, { allowedOnly: true })),
    ...cards.filter(engine.isScopedScriptsAllowed).flatMap((card) => card.data?.extensions?.regex_scripts ?? []),
  ];
  // Through JSON, as the service will hold them: an empty depth is NaN until SillyTavern has saved it.
  return JSON.parse(JSON.stringify(scripts.filter((one) => one?.promptOnly && !one.disabled).slice(0, MOST_SCRIPTS)));
}

/**
 * @param {Client} client
 * @param {import("./open-chat.js").OpenChat} chat
 * @param {ChatView} view It is brought up to date.
 */
export async function sendRegexScripts(client, chat, view) {
  if (!chat.isOpen) return;
  const sillytavern = promptScripts(chat.place);
  if (isEqual(sillytavern, view.settings.regex.sillytavern ?? []) || isEqual(sillytavern, refused)) return;
  try {
    Object.assign(view, await client.patch(path`/chats/${view.id}`, { settings: { regex: { sillytavern } } }));
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 422)) throw error;
    refused = sillytavern;
    toast(`Jobs read this chat without your latest regex scripts. ${describe(error)}`, "warning");
  }
}

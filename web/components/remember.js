/** The one switch, "Remember my stories", with its likely cost. */

import { path } from "./client.js";
import { action, busy, field, h } from "./dom.js";
import { count, money } from "./format.js";
import { answerBacklog } from "./jobs/backlog.js";
import { live } from "./live.js";

/**
 * @import {Host} from "./host.js"
 * @import {Backlog} from "./jobs/backlog.js"
 *
 * @typedef {object} LikelyCost
 * @property {number} messages
 * @property {number} calls
 * @property {number} prompt_tokens
 * @property {number} completion_tokens
 * @property {number | null} cost
 * @property {number} context_tokens
 *
 * @typedef {object} RememberView
 * @property {boolean} on
 * @property {boolean | null} own
 * @property {boolean} has_profile
 * @property {LikelyCost} likely
 * @property {number} unread
 * @property {Backlog | null} backlog
 * @property {string | null} job
 */

export const REMEMBER = "Remember my stories";
export const WHAT_IT_DOES =
  "Lorewright keeps track of scenes, facts and open threads, brings them into each reply, " +
  "and leaves old messages out of the prompt once they are remembered.";

/** The settings sections with a switch of their own, which would override the one switch. */
const PARTS = ["auto_memory", "living", "context"];

/** @param {LikelyCost} likely */
export function costText({ messages, calls, prompt_tokens, completion_tokens, cost, context_tokens }) {
  const tokens = Number((prompt_tokens + completion_tokens).toPrecision(2));
  const price = cost === null ? "" : `, which cost about ${money(cost)}`;
  const added = context_tokens ? ` Memory adds up to ${count(context_tokens, "token")} to each reply's prompt.` : "";
  return `Every ${messages} messages take about ${count(calls, "model call")} and ${count(tokens, "token")}${price}.${added}`;
}

/**
 * Turns the switch for all chats. The open chat follows it, whatever was chosen for it before.
 * @param {Host} host
 * @param {boolean} on
 */
export async function rememberAllChats(host, on) {
  if (on) await ensureProfile(host);
  await host.client.patch("/settings", withParts(on));
  const chat = host.chat();
  if (chat) await host.client.patch(path`/chats/${chat}`, { settings: withParts(null) });
  switched(host, on ? null : chat);
}

/**
 * Turns the switch for one chat.
 * @param {Host} host
 * @param {string} chat
 * @param {boolean} on
 */
export async function rememberChat(host, chat, on) {
  if (on) await ensureProfile(host);
  const address = path`/chats/${chat}`;
  const general = await host.client.get("/settings");
  const { settings } = await host.client.patch(address, { settings: withParts(general.remember === on ? null : on) });
  // A part that is set for all chats overrides even this chat's switch.
  const contrary = PARTS.filter((part) => settings[part].enabled !== on).map((part) => [part, { enabled: on }]);
  if (contrary.length) await host.client.patch(address, { settings: Object.fromEntries(contrary) });
  switched(host, on ? null : chat);
}

/**
 * The switch for all chats. With a chat open, it also shows the cost, the chat's own choice and its unread past.
 * @param {Host} host
 */
export function rememberSwitch(host) {
  async function render() {
    const chat = host.chat();
    const [settings, view] = await Promise.all([
      host.client.get("/settings"),
      chat && host.client.get(path`/chats/${chat}/remember`),
    ]);
    const onchange = () => busy(host, box, () => rememberAllChats(host, box.checked).catch(undo));
    /** @param {unknown} error */
    function undo(error) {
      box.checked = !box.checked;
      throw error;
    }
    const checked = settings.remember === true;
    const box = h("input", { type: "checkbox", role: "switch", checked, onchange, "data-key": "remember" });
    return [field(REMEMBER, box, view ? costText(view.likely) : WHAT_IT_DOES), chat && thisChat(host, chat, view)];
  }
  return live(host, render, { class: "lw-card lw-stack", role: "group", "aria-label": "Remembering" });
}

/** @type {(host: Host, chat: string, view: RememberView) => Array<HTMLElement | false>} */
function thisChat(host, chat, { on, own, has_profile, unread, backlog, job }) {
  /** @type {(text: string, control?: HTMLElement | null) => HTMLElement} */
  const line = (text, control) => h("div", { class: "lw-row" }, h("span", { class: "lw-grow" }, text), control);
  const choose = action(host, on ? "Not in this chat" : "Remember this chat", () => rememberChat(host, chat, !on), {
    class: "lw-quiet",
    "data-key": "remember-chat",
  });
  const read =
    backlog &&
    action(host, `Read them (${count(backlog.estimate.calls, "call")})`, () =>
      answerBacklog(host, chat, backlog, "run"),
    );
  const past = job ? "Its earlier messages are being read." : `${count(unread, "earlier message")} not read yet.`;
  return [
    line(own === null ? "" : `This chat is ${own ? "" : "not "}remembered, by its own choice.`, choose),
    on && !has_profile && line("No model is set up yet. Add one under Profiles."),
    on && Boolean(job || (unread && backlog)) && line(past, read),
  ];
}

/**
 * A patch that sets the switch and resets the parts' own switches, since pressing it is the user's latest word.
 * @param {boolean | null} remember
 */
const withParts = (remember) => ({ remember, ...Object.fromEntries(PARTS.map((part) => [part, { enabled: null }])) });

/** @type {(host: Host, silenced: string | null) => void} */
function switched(host, silenced) {
  if (silenced) host.dropSavedContext?.(silenced); // at once, because the service may stop before the next sync
  host.changed();
}

/**
 * Without a profile, the model is the one that the user already chats with.
 * @param {Host} host
 */
async function ensureProfile({ client, connections, profileSaved }) {
  if (!connections || (await client.all("/profiles")).length) return;
  const [offer] = await connections();
  if (!offer) return;
  await client.put(path`/profiles/${offer.name}`, offer.profile);
  profileSaved?.();
}

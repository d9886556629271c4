/** Hiding and unhiding the messages that the service names. The next sync is what tells it that this is done. */

import { ApiError } from "../../components/client.js";
import { context } from "../tavern-api.js";
import { savedMessages } from "./open-chat.js";

/** @import {OpenChat} from "./open-chat.js" */
/** @typedef {{start: number, end: number}} Range */

/**
 * @param {OpenChat} chat
 * @param {{hide: Range[], unhide: Range[]}} ranges
 * @param {() => boolean} stillTrue Whether the positions still mean the same messages.
 */
export async function applyHiding(chat, { hide, unhide }, stillTrue) {
  const wanted = [...positions(hide, true), ...positions(unhide, false)];
  if (!wanted.length) return;
  let applied = false;
  await chat.save(() => {
    applied = stillTrue();
    if (applied) for (const { at, hidden } of wanted) setHidden(chat, at, hidden);
  });
  if (!applied) return;
  context().swipe.refresh();

  // A save can fail silently. Reporting it as done would make the next reload look like the user's own unhiding.
  const { length } = chat.messages;
  const saved = await savedMessages(chat.place).catch(() => []);
  const unsaved = wanted.filter(({ at, hidden }) => Boolean(saved[at]?.is_system) !== hidden);
  if (!unsaved.length || chat.messages.length !== length) return;
  for (const { at, hidden } of unsaved) setHidden(chat, at, !hidden);
  throw new ApiError({
    code: "chat_not_saved",
    message: "SillyTavern did not save the chat, so no messages were hidden or unhidden.",
    hint: "Its console may say why. Lorewright will try again.",
  });
}

/**
 * @param {Range[]} ranges
 * @param {boolean} hidden
 */
function* positions(ranges, hidden) {
  for (const { start, end } of ranges) for (let at = start; at <= end; at++) yield { at, hidden };
}

/**
 * What `/hide` does, without its save of the whole chat for every range.
 * @param {OpenChat} chat
 * @param {number} at
 * @param {boolean} hidden
 */
function setHidden(chat, at, hidden) {
  chat.messages[at].is_system = hidden;
  document.querySelector(`#chat .mes[mesid="${at}"]`)?.setAttribute("is_system", String(hidden));
}

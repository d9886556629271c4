/** "Previously on…": a reminder for the user, which is never sent to the model. */

import { openDialog } from "../dialog.js";
import { action, button } from "../dom.js";
import { note, prose, row, section } from "../panels/kit/blocks.js";
import { resultOf } from "../panels/kit/jobs.js";
import { Memory, openChat } from "./memory.js";

/**
 * @import {Dialog} from "../dialog.js"
 * @import {Host} from "../host.js"
 */

/**
 * Shows the recap. It costs a call only if the story has moved on since the last one.
 * @param {Host} host
 * @returns {Promise<Dialog | undefined>} Nothing, if the user declined or has gone to another chat meanwhile.
 */
export async function showRecap(host) {
  const chat = openChat(host);
  const result = await resultOf(host, "Write a recap", { kind: "recap", chat, params: {} });
  return result && host.chat() === chat ? recapPopup(result.text) : undefined;
}

/**
 * Shows the recap only if the user has been away for long enough.
 * @param {Host} host
 * @param {string} [lastActive] An ISO time. Without it, the last message's date counts.
 * @returns {Promise<Dialog | undefined>}
 */
export async function offerRecap(host, lastActive) {
  const chat = openChat(host);
  const { due, text } = await new Memory(host, chat).get("/recap", { last_active: lastActive });
  if (due && host.chat() === chat) return text ? recapPopup(text) : showRecap(host);
}

/** @param {string} text */
function recapPopup(text) {
  const dialog = openDialog({
    title: "Previously on…",
    body: prose(text),
    actions: button("Carry on", () => dialog.close(), { class: "lw-primary", autofocus: true }),
  });
  return dialog;
}

/** @param {Memory} memory */
export const recapSection = ({ host }) =>
  section(
    "Recap",
    note("Where you left off, in a few lines."),
    row(action(host, "Show a recap", () => showRecap(host))),
  );

/** Noting the active cast on each message, and going back to it when the story goes back. */

import { betweenSaves, context, on, saveChatNow } from "../tavern-api.js";
import { activeCast, chooseCast, isNarrated } from "./state.js";
import { tag, tagOf } from "./tags.js";

/** @import {Message} from "../sync/open-chat.js" */

const CONTINUATIONS = ["continue", "append", "appendFinal"];

/** @type {{type: string, cast: string[]} | null} The reply that was asked for, until it arrives. */
let request = null;
/** @type {Message | undefined} A deletion does not say which message went. Only losing this one turns time back. */
let newest;

export function keepSnapshots() {
  /** @type {(event: string, listener: (...args: any[]) => unknown) => void} */
  const whenNarrated = (event, listener) => on([event], (...args) => isNarrated() && listener(...args));
  whenNarrated("GENERATION_AFTER_COMMANDS", noteRequest);
  whenNarrated("MESSAGE_SENT", tagSent);
  whenNarrated("MESSAGE_RECEIVED", tagReply);
  whenNarrated("MESSAGE_SWIPED", followSwipe);
  whenNarrated("MESSAGE_DELETED", followDeletion);
  on(["CHAT_CHANGED", "MESSAGE_SENT", "MESSAGE_RECEIVED", "MESSAGE_DELETED"], () => {
    newest = context().chat.at(-1);
  });
  on(["CHAT_CHANGED", "MESSAGE_RECEIVED"], () => {
    request = null;
  });
}

/** @type {(type: string, options: object, isDryRun: boolean) => void} */
function noteRequest(type, _options, isDryRun) {
  if (!isDryRun && !["quiet", "impersonate"].includes(type)) request = { type, cast: activeCast() };
}

/** @param {number} position */
async function tagSent(position) {
  const message = context().chat[position];
  if (!message?.is_user) return;
  tag(message, activeCast());
  // SillyTavern has saved the message already, and will not save again unless a reply follows.
  await betweenSaves();
  if (context().chat.includes(message)) await saveChatNow();
}

/** @type {(position: number, type: string) => void} */
function tagReply(position, type) {
  const message = context().chat[position];
  if (!message || type === "first_message") return;
  const cast = (type !== "command" && request?.cast) || activeCast();
  const continued = CONTINUATIONS.includes(type);
  const ids = continued ? [...new Set([...(tagOf(message) ?? []), ...cast])] : cast;
  // One request can bring several swipes, which follow the one on show.
  const swipes = message.swipe_info?.slice(message.swipe_id, continued ? message.swipe_id + 1 : undefined) ?? [];
  for (const holder of [message, ...swipes].filter(Boolean)) tag(holder, ids);
}

/** @param {number} position */
function followSwipe(position) {
  const { chat } = context();
  const message = chat[position];
  // A swipe that is still to be written is for whoever the user has chosen now.
  if (position === chat.length - 1 && message.swipe_id < message.swipes?.length) restore(message);
}

function followDeletion() {
  /** @type {Message[]} */
  const chat = context().chat;
  // Regenerate deletes the reply that it replaces, which is no reason to undo the user's choice.
  if (request?.type === "regenerate") request.type = "normal";
  else if (!newest || !chat.includes(newest)) restore(chat.findLast((one) => !one.is_user && tagOf(one)));
}

/** @param {Message | undefined} message */
function restore(message) {
  const ids = tagOf(message);
  if (ids) chooseCast(ids);
}

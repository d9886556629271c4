/** The recap that greets a user who opens a chat, or comes back to its tab, after a long break. */

import { describe } from "../../components/dom.js";
import { offerRecap } from "../../components/living/index.js";
import { context, deviceStore, isGenerating, on } from "../tavern-api.js";
import { smartMemoryIsOn } from "./smart-memory.js";

/**
 * @import {Session} from "../chat/index.js"
 * @import {OpenChat} from "../sync/open-chat.js"
 */

/** @param {Session} session */
export function installRecap(session) {
  /** @type {OpenChat | null} */
  let greeted = null;
  let visit = new AbortController();

  function greet() {
    const chat = session.openChat;
    if (chat === greeted || !chat || !session.connected || !session.state() || document.hidden) return;
    greeted = chat;
    if (!session.state()?.settings.living.enabled || smartMemoryIsOn() || isGenerating()) return;
    remind(session, chat, visit.signal).catch((error) => {
      session.notify(`There is no recap. ${describe(error)}`, "warning");
    });
  }

  session.onStatus(greet);
  document.addEventListener("visibilitychange", () => {
    greeted = null;
  });
  on(["CHAT_CHANGED", "MESSAGE_SENT", "MESSAGE_RECEIVED"], () => {
    visit.abort();
    visit = new AbortController();
  });
}

/**
 * @param {Session} session
 * @param {OpenChat} chat
 * @param {AbortSignal} movedOn The user has gone on with the story, or to another.
 */
async function remind(session, chat, movedOn) {
  const { timestampToMoment, chat: messages } = context();
  // Older chats have local dates, which only the browser can place.
  const written = timestampToMoment(messages.at(-1)?.send_date).valueOf() || 0;
  const key = JSON.stringify(["recap", chat.place]);
  const lastActive = Math.max(written, (await deviceStore.get(key)) ?? 0);
  if (movedOn.aborted || !lastActive) return;
  const popup = await offerRecap(session, new Date(lastActive).toISOString());
  if (!popup) return;
  if (movedOn.aborted) popup.close();
  else movedOn.addEventListener("abort", () => popup.close());
  await deviceStore.set(key, Date.now());
}

/** The events that start a sync. They do not say what changed; the sync finds that by comparing. */

import { isGenerating, on } from "../tavern-api.js";
import { addManualBook } from "./binding.js";
import { noteDeletedChat, noteRenamedChat } from "./deleted-chats.js";

const MESSAGE_EVENTS = [
  "MESSAGE_SENT",
  "MESSAGE_RECEIVED",
  "MESSAGE_UPDATED",
  "MESSAGE_DELETED",
  "MESSAGE_SWIPED",
  "MESSAGE_SWIPE_DELETED",
  "GENERATION_ENDED",
  "GENERATION_STOPPED",
  "GROUP_WRAPPER_FINISHED",
];

/**
 * No listener but the last returns a promise, so SillyTavern never waits for the service.
 * @param {{pairing: unknown, openChat: {deletions: number} | null, chatLoaded(): void, bookEdited(name: string): void, syncSoon(): void}} session
 */
export function watchSillyTavern(session) {
  const syncSoon = () => session.syncSoon();
  on(["CHAT_CHANGED"], () => session.chatLoaded());
  on(["WORLDINFO_UPDATED"], (name) => session.bookEdited(name));
  on(["MESSAGE_DELETED"], () => {
    if (session.openChat) session.openChat.deletions += 1;
  });
  // No message is synced while a reply is being written, so those events wait for its end.
  const unlessGenerating = () => void (isGenerating() || syncSoon());
  on(MESSAGE_EVENTS, unlessGenerating);
  new MutationObserver(unlessGenerating).observe(document.body, { attributeFilter: ["data-generating"] });
  on(["CHAT_RENAMED"], noteRenamedChat);
  on(["CHAT_DELETED", "GROUP_CHAT_DELETED"], (file) => {
    if (session.pairing) noteDeletedChat(file);
    syncSoon();
  });
  on(["WORLDINFO_ENTRIES_LOADED"], addManualBook);

  // Hiding a message emits no event.
  const messages = document.getElementById("chat");
  if (messages) new MutationObserver(syncSoon).observe(messages, { subtree: true, attributeFilter: ["is_system"] });
  document.addEventListener("visibilitychange", syncSoon);
  addEventListener("online", syncSoon);
}

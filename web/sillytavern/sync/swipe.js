/** A tracker may have read the reply that is being replaced. It goes back only once the new reply has been synced. */

import { context } from "../tavern-api.js";

/** @import {OpenChat} from "./open-chat.js" */

/** @type {{chat: string, position: number} | null} */
let replaced = null;

/**
 * Call this as each generation begins.
 * @param {string | undefined} type
 * @param {OpenChat | null | undefined} openChat
 */
export function noteReplacedReply(type, openChat) {
  const { chat } = context();
  const replacesLast = (type === "swipe" || type === "regenerate") && chat.length > 0 && !chat.at(-1).is_user;
  replaced = replacesLast && openChat?.mark ? { chat: openChat.mark.id, position: chat.length - 1 } : null;
}

/**
 * Gives such a tracker, for this prompt only, the text that it had before its last run.
 * @param {Record<string, Record<string, any>[]>} lore SillyTavern's lists of the entries to scan.
 */
export function useEarlierTrackers(lore) {
  if (!replaced) return;
  for (const entries of Object.values(lore)) {
    for (const [index, entry] of entries.entries()) {
      const run = entry.STMB_sidePromptRegeneration;
      if (run?.chatId !== replaced.chat || typeof run.priorContent !== "string") continue;
      const lastRead = Math.min(run.sceneEnd, entry.STMB_tracker_lastMsgId ?? run.sceneEnd);
      if (lastRead >= replaced.position) entries[index] = { ...entry, content: run.priorContent };
    }
  }
}

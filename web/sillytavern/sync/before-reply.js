/** Getting the chat's book and hiding right before SillyTavern picks a prompt's messages. Interceptors run too late. */

import { preferences } from "../chat/preferences.js";
import { isGroupTurnStarting, on } from "../tavern-api.js";
import { forkIn, withholdLaterLore } from "./fork.js";
import { hideByRecord } from "./hiding.js";
import { Interrupted } from "./open-chat.js";
import { noteReplacedReply, useEarlierTrackers } from "./swipe.js";

/** @import {Session} from "../chat/index.js" */

let waited = 0;

/** The milliseconds that this reply may still wait for the service. */
export const remainingWait = () => Math.max(0, Math.round(preferences().contextWait * 1000 - waited));

/**
 * Call this after everything that adds entries to a prompt has been installed.
 * @param {Session} session
 */
export function prepareReplies(session) {
  on(["WORLDINFO_ENTRIES_LOADED"], (lore) => withholdLaterLore(lore, session.openChat?.unconfirmedLoss ?? forkIn()));
  on(["WORLDINFO_ENTRIES_LOADED"], useEarlierTrackers);
  on(["GENERATION_AFTER_COMMANDS"], async (type, _options, isDryRun) => {
    if (!isDryRun) noteReplacedReply(type, session.openChat);
    if (isDryRun || isGroupTurnStarting()) return;
    const { openChat: chat, pairing } = session;
    waited = 0;
    if (!chat || !pairing) return;
    const started = performance.now();
    if (session.connected || !session.problem) await session.settle(AbortSignal.timeout(remainingWait()));
    waited = performance.now() - started;
    await hideByRecord(chat, pairing.workspace).catch((error) => {
      if (!(error instanceof Interrupted)) throw error;
    });
  });
}

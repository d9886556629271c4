/** Living memory in SillyTavern. What is remembered, and who may know it, is decided by the service. */

import { catalogRestored } from "../saved-catalog.js";
import { installLivingCommands } from "./commands.js";
import { blocksFor } from "./fetch-context.js";
import { injectBlocks, installInjection } from "./injection.js";
import { keepSavedContextsTrue } from "./last-context.js";
import { installPlacementMacros } from "./macros.js";
import { installOffer } from "./offer.js";
import { installRecap } from "./recap.js";
import { smartMemoryIsOn, warnOfDoubleMemory } from "./smart-memory.js";
import { followStoryChanges, installStoryNotice } from "./story.js";

/** @import {Session} from "../chat/index.js" */

/** @param {Session} session */
export function installLivingMemory(session) {
  installPlacementMacros();
  installInjection();
  keepSavedContextsTrue(session);
  installLivingCommands(session);
  installOffer(session);
  installStoryNotice(session);
  followStoryChanges(session);
  installRecap(session);
  warnOfDoubleMemory(session);
}

/**
 * @param {Session} session
 * @param {import("./context-request.js").Generation} generation
 */
export async function injectContext(session, generation) {
  injectBlocks([]); // whatever happens next, this speaker does not get the last one's
  const chat = session.openChat;
  if (smartMemoryIsOn()) return;
  await catalogRestored;
  const blocks = await blocksFor(session, generation);
  if (chat?.isOpen) injectBlocks(blocks);
}

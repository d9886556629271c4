/** Living memory in SillyTavern. What is remembered, and who may know it, is decided by the service. */

import { catalogRestored } from "../saved-catalog.js";
import { installLivingCommands } from "./commands.js";
import { injectionFor } from "./fetch-context.js";
import { installHiddenOffer } from "./hidden-offer.js";
import { inject, installInjection, NOTHING } from "./injection.js";
import { keepSavedContextsTrue } from "./last-context.js";
import { installPlacementMacros } from "./macros.js";
import { installOffer } from "./offer.js";
import { reportPromptSettings } from "./prompt-settings.js";
import { installRecap } from "./recap.js";
import { expectPrompt, watchPrompts } from "./sent-prompts.js";
import { smartMemoryIsOn, warnOfDoubleMemory } from "./smart-memory.js";
import { followStoryChanges, installStoryNotice } from "./story.js";

/** @import {Session} from "../chat/index.js" */

/** @param {Session} session */
export function installLivingMemory(session) {
  installPlacementMacros();
  installInjection(session);
  watchPrompts(session);
  keepSavedContextsTrue(session);
  installLivingCommands(session);
  installOffer(session);
  installStoryNotice(session);
  followStoryChanges(session);
  installHiddenOffer(session);
  installRecap(session);
  warnOfDoubleMemory(session);
}

/**
 * @param {Session} session
 * @param {import("./context-request.js").Generation} generation
 */
export async function injectContext(session, generation) {
  inject(NOTHING); // whatever happens next, this speaker does not get the last one's
  const chat = session.openChat;
  expectPrompt(generation);
  await catalogRestored;
  const injection = smartMemoryIsOn() ? NOTHING : await injectionFor(session, generation);
  if (!chat?.isOpen) return;
  inject(injection);
  reportPromptSettings(session, generation);
}

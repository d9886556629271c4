/** The extension's entry point. */

import { offerRemedies } from "../components/remedies.js";
import { installCast } from "./cast/index.js";
import { installChatControls } from "./chat/index.js";
import { showMessage } from "./chat/jump.js";
import { connectionOffers } from "./connections.js";
import { installFolds } from "./folds/index.js";
import { isFirstCopy } from "./interceptor.js";
import { installLivingMemory } from "./living/index.js";
import { announceReplies } from "./reply-status.js";
import { session } from "./session.js";
import { prepareReplies } from "./sync/before-reply.js";
import { watchSillyTavern } from "./sync/triggers.js";
import { answerTabCalls } from "./tab-provider/index.js";
import { on } from "./tavern-api.js";
import { installDeletionQuestion } from "./ui/deletions.js";
import { installDrawer } from "./ui/drawer.js";
import { installRenameOffers } from "./ui/renames.js";
import { installSettings } from "./ui/settings.js";
import { announceProblems, rescueNotices } from "./ui/status.js";
import { installWandItems } from "./ui/wand.js";

session.connections = connectionOffers;
session.showMessage = showMessage;
offerRemedies(session);

// SillyTavern also fires APP_READY for an extension that is installed after start-up.
on(["APP_READY"], () => {
  if (!isFirstCopy) return;
  const drawer = installDrawer();
  installSettings(drawer);
  installWandItems(drawer);
  installRenameOffers();
  installDeletionQuestion();
  announceProblems();
  rescueNotices();
  watchSillyTavern(session);
  announceReplies(session);
  session.start();
  installChatControls(session);
  installCast(session);
  installFolds(session);
  installLivingMemory(session);
  prepareReplies(session);
  answerTabCalls(session);
});

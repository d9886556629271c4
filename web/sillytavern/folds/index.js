/** Inline summaries in SillyTavern's chat. */

import { h } from "../../components/dom.js";
import { messageRange } from "../../components/format.js";
import { hasExtension } from "../chat/memory-books.js";
import { addCommand } from "../chat/registry.js";
import { installCards } from "./cards.js";
import { SUMMARISE } from "./command.js";
import { installInlineSummaryMessages } from "./inline-summary-messages.js";
import { folds, followFolds, onFolds } from "./state.js";

/** @import {Session} from "../chat/index.js" */

/** @param {Session} session */
export function installFolds(session) {
  const theirs = hasExtension(/inline ?summary$/i);
  document.head.append(h("link", { rel: "stylesheet", href: new URL("folds.css", import.meta.url).href }));
  installCards(session);
  if (!theirs) installInlineSummaryMessages(session); // it draws its own headers
  addCommand(session, SUMMARISE, theirs);
  warnOfStaleFolds(session);
  followFolds(session);
}

/**
 * A summary's own mark may be far above what is on screen.
 * @param {Session} session
 */
function warnOfStaleFolds(session) {
  /** @type {Set<string>} */
  let warned = new Set();
  onFolds(() => {
    const stale = folds().filter((fold) => fold.trouble && !fold.parent);
    const [first, ...others] = stale.filter(({ id }) => !warned.has(id));
    warned = new Set(stale.map(({ id }) => id));
    if (!first) return;
    const more = others.length ? ` So do ${others.length} more.` : "";
    session.notify(`The summary of ${messageRange(first)} needs a look.${more} ${first.trouble}`, "warning");
  });
}

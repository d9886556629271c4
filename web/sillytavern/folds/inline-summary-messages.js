/** Summaries made by the Inline Summary extension: one message of the chat that carries its originals. */

import { ApiError, path } from "../../components/client.js";
import { confirmDialog } from "../../components/dialog.js";
import { action, fill, h } from "../../components/dom.js";
import { count, joinWithDots, messageRange } from "../../components/format.js";
import { originalsView, summarise, tokenLine } from "../../components/panels/folds-parts.js";
import { disclosure } from "../../components/panels/kit/lazy.js";
import { onMessages, positionOf, shownMessages } from "../chat/messages.js";
import { openChatView } from "../chat/view.js";
import { Interrupted, OpenChat } from "../sync/open-chat.js";
import { context, isGenerating, on } from "../tavern-api.js";
import { folds } from "./state.js";

/** @import {Original} from "../../components/panels/folds-parts.js" */
/** @import {Session} from "../chat/index.js" */
/** @import {Message} from "../sync/open-chat.js" */

/** @param {Session} session */
export function installInlineSummaryMessages(session) {
  function paint() {
    for (const element of shownMessages()) {
      const message = context().chat[positionOf(element)];
      const header = element.querySelector(".lw-carried");
      if (!originalsOf(message).length) header?.remove();
      else if (!header) element.querySelector(".mes_text")?.before(headerFor(session, message));
    }
  }
  onMessages(paint);
  on(["MESSAGE_SWIPED"], paint);
  paint();
}

/** @type {(message?: Message) => Message[]} */
function originalsOf(message) {
  const stored = message?.extra?.ILS_Data?.OriginalMessages;
  return Array.isArray(stored) ? stored.filter((one) => one && typeof one === "object") : [];
}

/** @type {(message: Message) => Original} */
const shown = (message) => ({
  name: String(message.name ?? ""),
  text: String(message.mes ?? ""),
  hidden: Boolean(message.is_system),
  originals: originalsOf(message).map(shown),
});

/** @type {(session: Session, message: Message) => HTMLElement} */
function headerFor(session, message) {
  const { originals } = shown(message);
  const size = count(originals.length, "original message");
  const label = h("span", { class: "lw-muted" }, size);
  tokensOf(message).then(
    (tokens) => fill(label, joinWithDots(size, tokenLine(tokens))),
    () => {}, // a tokenizer that is out of reach costs only the counts
  );
  async function again() {
    const { id } = await openChatView(session);
    const at = context().chat.indexOf(message);
    await summarise(session, id, { start: at, end: at });
  }
  return h(
    "div",
    { class: "lw-root lw-carried lw-stack" },
    disclosure(label, () => originalsView(originals)),
    h(
      "div",
      { class: "lw-row lw-fold-actions" },
      action(session, "Re-summarise", again),
      action(session, "Restore", () => restore(session, message)),
    ),
  );
}

/** @param {Message} message */
async function tokensOf(message) {
  const { getTokenCountAsync } = context();
  const counted = message.extra.ILS_Data.EstimatedTokens;
  const texts = originalsOf(message).map(({ mes }) => mes);
  return {
    tokens: await getTokenCountAsync(message.mes),
    tokens_before: Array.isArray(counted)
      ? counted.reduce((sum, one) => sum + (Number(one) || 0), 0)
      : await getTokenCountAsync(texts.join("\n")),
  };
}

/**
 * Replaces a summary with its originals, one level deep. The next sync updates the positions of later messages.
 * @type {(session: Session, message: Message) => Promise<void>}
 */
async function restore(session, message) {
  const originals = originalsOf(message);
  const question = {
    title: `Restore ${count(originals.length, "message")}?`,
    message: "They take the summary's place in the chat, and the summary is deleted.",
    confirm: "Restore",
  };
  if (!(await confirmDialog(question))) return;
  const chat = OpenChat.loaded();
  if (!chat || isGenerating()) throw new Interrupted();
  const foldRoute = await foldRouteAt(session, chat.messages.indexOf(message));
  await chat.save(() => {
    const at = chat.messages.indexOf(message);
    if (at < 0) throw new Interrupted();
    chat.messages.splice(at, 1, ...originals);
  });
  try {
    if (foldRoute) await session.client.delete(foldRoute); // only now, since the save can be refused
  } finally {
    await context().reloadCurrentChat();
  }
}

/**
 * The address of our own summary of that one message, if there is one.
 * @type {(session: Session, position: number) => Promise<string | null>}
 */
async function foldRouteAt(session, position) {
  const [fold] = folds().filter(
    ({ start, end, uncovered }) => start <= position && position <= end && !uncovered.length,
  );
  if (!fold) return null;
  if (fold.start < fold.end) {
    const message = `This summary lies within the summary of ${messageRange(fold)}.`;
    throw new ApiError({ code: "fold_nested", message, hint: "Restore that one first." });
  }
  return path`/chats/${(await openChatView(session)).id}/folds/${fold.id}`;
}

/** Fetches a turn's blocks from the service. If the service does not answer in time, the saved blocks are used. */

import { path } from "../../components/client.js";
import { describe } from "../../components/dom.js";
import { remainingWait } from "../sync/before-reply.js";
import { Interrupted } from "../sync/open-chat.js";
import { contextRequestFor } from "./context-request.js";
import { offerHiddenRecall } from "./hidden-offer.js";
import { NOTHING } from "./injection.js";
import { LastContext } from "./last-context.js";

/**
 * @import {Session} from "../chat/index.js"
 * @import {Injection} from "./injection.js"
 * @import {Generation, ContextRequest} from "./context-request.js"
 */

const TOO_SLOW = new Error("Lorewright is slow to answer.");

let warned = false;

/**
 * @param {Session} session
 * @param {Generation} generation
 * @returns {Promise<Injection>}
 */
export async function injectionFor(session, generation) {
  const { pairing, openChat: chat } = session;
  if (!pairing || !chat) return NOTHING;
  const request = contextRequestFor(generation, session.state()?.settings.narration.context_tokens);
  const last = new LastContext(pairing, chat, request.speaker);
  if (session.state()?.settings.context.enabled === false) return last.forget();
  if (session.problem && !session.connected) return last.read(request.swiping);

  const deadline = AbortSignal.timeout(remainingWait());
  /** A late answer is kept too, so a service that is always slow is only one turn behind. */
  async function fresh() {
    await session.syncStory(deadline);
    if (!chat?.isOpen) throw new Interrupted();
    return requestInjection(session, request, last);
  }
  try {
    const injection = await Promise.race([fresh(), rejectOnAbort(deadline)]);
    warned = false;
    return injection;
  } catch (error) {
    warn(session, error);
    return last.read(request.swiping);
  }
}

/** @type {(session: Session, request: ContextRequest, last: LastContext) => Promise<Injection>} */
async function requestInjection(session, request, last) {
  const view = session.state();
  if (!view) return NOTHING; // a chat without a message is not sent
  const recall = await isWanted(session, view);
  // What auto-hide has taken out of the prompt is still told in brief.
  if (!recall && (view.settings.auto_hide.mode === "none" || view.highest_processed === null)) return last.forget();
  const { hiddenLeftOut, ...injection } = await last.fetch(session.client, view.id, { ...request, recall });
  if (last.chat.isOpen) offerHiddenRecall(session, hiddenLeftOut);
  return injection;
}

/**
 * Whether the chat wants the whole context. A user without living memory has not agreed to pay for recalled passages.
 * @type {(session: Session, view: import("../sync/identity.js").ChatView) => Promise<boolean>}
 */
async function isWanted({ client }, { id, settings, own_settings }) {
  if (settings.living.enabled || own_settings.context?.tiers?.recalled?.enabled) return true;
  const { total } = await client.get(path`/chats/${id}/facts`, { limit: 1, spoilers: true });
  return total > 0;
}

/** @type {(deadline: AbortSignal) => Promise<never>} */
const rejectOnAbort = (deadline) =>
  new Promise((_, reject) => deadline.addEventListener("abort", () => reject(TOO_SLOW)));

/**
 * Warns once, until the service answers again. The status line already reports errors that also stop syncing.
 * @param {Session} session
 * @param {any} error
 */
function warn(session, error) {
  if (error instanceof Interrupted || session.problem) return;
  if (error.code === "unreachable") return session.syncSoon();
  if (!warned) session.notify(`${describe(error)} Replies use the memory that was last received.`, "warning");
  warned = true;
}

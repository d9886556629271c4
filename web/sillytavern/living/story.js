/** A new chat's notice of which story it continues. It stands above the message box, and is no part of the chat. */

import { fill, h } from "../../components/dom.js";
import { latestOnly } from "../../components/live.js";
import { Memory } from "../../components/living/memory.js";
import { storyNotice } from "../../components/living/story.js";
import { context, on } from "../tavern-api.js";
import { dropSavedContexts } from "./last-context.js";
import { smartMemoryIsOn } from "./smart-memory.js";

/**
 * @import {Session} from "../chat/index.js"
 * @import {Message, OpenChat} from "../sync/open-chat.js"
 */

/** @param {Session} session */
export function installStoryNotice(session) {
  const element = h("div", { id: "lw-story", class: "lw-root" });
  /** @type {OpenChat | null} */
  let dismissedIn = null;
  let drawn = "null";

  async function load() {
    const view = session.connected ? session.state() : null;
    if (!view || view.parent || session.openChat === dismissedIn || smartMemoryIsOn()) return null;
    if (!isNew(context().chat, view.settings.cast.cards.length)) return null;
    return { chat: view.id, story: await new Memory(session, view.id).get("/story") };
  }

  /** @param {Awaited<ReturnType<typeof load>>} found */
  function show(found) {
    const wanted = JSON.stringify(found);
    if (wanted !== drawn) fill(element, found && storyNotice(new Memory(session, found.chat), found.story, dismiss));
    drawn = wanted;
  }

  function dismiss() {
    dismissedIn = session.openChat;
    refresh();
  }

  const refresh = latestOnly(load, show, () => show(null));
  session.onChange(refresh);
  on(["PERSONA_CHANGED", "PERSONA_UPDATED", "PERSONA_RENAMED"], () => session.syncSoon());
  document.getElementById("form_sheld")?.before(element);
}

/**
 * A chat is new through its first exchange, so that someone who writes at once can still start fresh and swipe.
 * @type {(messages: Message[], cards: number) => boolean}
 */
const isNew = (messages, cards) =>
  messages.length <= 2 * cards + 1 && messages.filter(({ is_user }) => is_user).length <= 1;

/**
 * Drops a chat's saved context when its story changes, here or elsewhere.
 * @param {Session} session
 */
export function followStoryChanges(session) {
  /** @type {Map<string, string | null>} */
  const continued = new Map();
  session.dropSavedContext = dropSavedContexts;
  session.onChange(() => {
    const view = session.state();
    if (!view) return;
    if (continued.has(view.id) && continued.get(view.id) !== view.continues) dropSavedContexts(view.id);
    continued.set(view.id, view.continues);
  });
}

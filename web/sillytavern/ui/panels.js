/** The panels in a dialog, with the one that only SillyTavern needs. */

import { openDialog } from "../../components/dialog.js";
import { action, empty, field, fill, h, select, withChoices } from "../../components/dom.js";
import { live } from "../../components/live.js";
import { livingPanel } from "../../components/living/index.js";
import { panelsView } from "../../components/panels/index.js";
import { perChat } from "../../components/panels/kit/chat.js";
import { storyScreen } from "../../components/story/index.js";
import { session } from "../session.js";
import { context } from "../tavern-api.js";
import { pairingForm } from "./pairing-form.js";
import { statusLine } from "./status.js";

export const openStory = () => openConnected("Story", () => perChat(session, syncedStory));

export const openPanels = () => openConnected("Memory and settings", () => panelsView(session));

export const openLiving = () => openConnected("Living memory", () => perChat(session, livingPanel));

/** @type {typeof storyScreen} */
const syncedStory = (host, chat) =>
  !chat && session.awaitsFirstSync()
    ? empty("This chat's story shows here once it has synced.")
    : storyScreen(host, chat);

/**
 * Until there is a connection, the dialog asks for one.
 * @param {string} title
 * @param {() => HTMLElement} render
 */
function openConnected(title, render) {
  const content = h("div", { class: "lw-stack" });
  /** @type {boolean | undefined} */
  let ready;
  function draw() {
    if (ready) return; // a form that is being filled in outlives a lost connection
    if (ready !== session.connected) fill(content, session.connected ? render() : pairingForm());
    ready = session.connected;
  }
  draw();
  const dialog = openDialog({ title, wide: true, body: [statusLine({ quiet: true }), content] });
  dialog.closed.then(session.onStatus(draw));
  session.syncSoon();
}

/** The panel for sharing a lorebook with the service. Only a chat's own book is shared automatically. */
export function lorebookSharing() {
  const choice = select([], { "data-key": "lorebook" });
  return live(session, async () => {
    if (!session.connected) return empty("Connect to Lorewright first.");
    const shared = new Set((await session.client.all("/books")).map((book) => book.name));
    /** @type {string[]} */
    const names = context().getWorldInfoNames();
    const choices = names.filter((name) => !shared.has(name)).map((name) => [name, name]);
    if (!choices.length) return empty("Lorewright already has every lorebook.");
    withChoices(choice, choices);
    async function share() {
      const name = choice.value;
      await session.shareLorebook(name);
      session.notify(`Lorewright now keeps “${name}” in step.`, "success");
    }
    const help = "It can then be a Memory Book, a Side Prompt's book or part of a Context Setting.";
    return [field("Another lorebook", choice, help), h("div", null, action(session, "Share with Lorewright", share))];
  });
}

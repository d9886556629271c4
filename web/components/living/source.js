/** Going from something remembered to the messages that it came from. */

import { path } from "../client.js";
import { openDialog } from "../dialog.js";
import { action, empty, h } from "../dom.js";
import { joinWithDots, messageRange, sentenceCase } from "../format.js";
import { itemCard } from "../panels/kit/blocks.js";
import { paged } from "../panels/kit/pages.js";

/**
 * @import {Range} from "../client.js"
 * @import {Memory} from "./memory.js"
 */

const PAGE = 25;

/**
 * @param {Pick<Memory, "host" | "chat">} memory
 * @param {Range} range
 * @param {string} [label] Without one, it is a quiet button that only names the messages.
 */
export function sourceButton({ host, chat }, range, label) {
  async function jump() {
    if (!host.showMessage || host.chat() !== chat) return openMessages(host.client, chat, range);
    for (const dialog of document.querySelectorAll("dialog.lw-dialog")) /** @type {any} */ (dialog).close();
    await host.showMessage(range.start);
  }
  return action(host, label ?? sentenceCase(messageRange(range)), jump, {
    class: !label && "lw-quiet",
    title: "Jump to the source",
  });
}

/** @type {(client: import("../client.js").Client, chat: string, range: Range) => void} */
function openMessages(client, chat, range) {
  const { element } = paged(
    null,
    (cursor) => client.get(path`/chats/${chat}/messages`, { ...range, limit: PAGE, cursor }),
    ({ items }) =>
      items.length ? h("ol", { class: "lw-list lw-stack" }, items.map(messageCard)) : empty("They have been deleted."),
  );
  openDialog({ title: sentenceCase(messageRange(range)), body: element });
}

/** @param {{position: number, speaker: string, text: string, hidden: boolean}} message */
const messageCard = ({ position, speaker, text, hidden }) =>
  itemCard(speaker, {
    badges: h("span", { class: "lw-muted" }, joinWithDots(`#${position}`, hidden && "hidden")),
    text,
  });

/** The same Story screen that SillyTavern shows. Without a chat in its address, it opens the one played last. */

import { empty, fill, h, problem } from "../../components/dom.js";
import { storyScreen } from "../../components/story/index.js";
import { addressOf, link } from "../address.js";
import { filter, heading } from "../parts.js";

/** @type {import("../shell.js").Page} */
export function storyPage(host, { chat }) {
  const page = h(
    "div",
    { class: "lw-stack lw-story lw-roomy" },
    heading("Story"),
    h("p", { class: "lw-muted" }, "Loading…"),
  );
  const address = location.hash;

  /** @param {{id: string, revision: number}[]} chats */
  function show(chats) {
    if (location.hash !== address) return;
    const ids = chats.sort((one, other) => other.revision - one.revision).map(({ id }) => id);
    const shown = chat ?? ids[0];
    if (!shown) return fill(page, heading("Story"), noChats());
    history.replaceState(null, "", addressOf("story", { chat: shown })); // the host reads its chat from the address
    const choices = [...new Set([...ids, shown])].map((id) => [id, id]);
    fill(page, heading("Story", filter("Chat", "chat", choices)), storyScreen(host, shown));
  }
  host.client.all("/chats").then(show, (error) => fill(page, heading("Story"), problem(error)));
  return page;
}

export const noChats = () =>
  empty(
    "No chats yet. ",
    link("Pair SillyTavern", "pairing"),
    " and open a chat there, or ",
    link("drop in a chat file", "catch-up"),
    ".",
  );

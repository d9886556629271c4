/** One opening of one chat, and the order in which it is brought into step with the service. */

import { path } from "../../components/client.js";
import { booksOf, castIn } from "../cast/state.js";
import { syncCast } from "../cast/sync.js";
import { isGenerating } from "../program.js";
import { namedBook, receiveBinding, sendBinding } from "./binding.js";
import { applyHiding } from "./hiding.js";
import { identify } from "./identity.js";
import { MessageSender } from "./messages.js";

/** @import {ChatView} from "./identity.js" */
/** @import {OpenChat} from "./open-chat.js" */
/** @import {Shelf} from "./shelf.js" */

export class ChatSync {
  /** @type {ChatView | null} */
  view = null;
  /** @type {Set<string>} The books that were looked at since the chat was opened. */
  #checked = new Set();
  #sender;

  /**
   * @param {Shelf} shelf
   * @param {OpenChat} chat
   */
  constructor(shelf, chat) {
    this.client = shelf.client;
    this.shelf = shelf;
    this.chat = chat;
    this.#sender = new MessageSender(shelf.client, shelf.workspace, chat);
  }

  /** @param {boolean} force Accept the loss of most of the chat. */
  async run(force) {
    const { client, chat } = this;
    // A branch is made from the service's copy of its parent's book, which must have the user's edits by then.
    const inherited = [namedBook(chat.metadata), ...booksOf(castIn(chat.metadata)?.members)];
    if (!this.view) await this.shelf.syncShared((name) => inherited.includes(name));

    const identity = await identify(client, chat);
    const address = path`/chats/${identity.id}`;
    this.view = identity.view;
    await this.#sender.send(identity, force);
    if (identity.view) await sendBinding(client, chat, identity.view);
    await syncCast(client, chat, identity.id);

    // Asked for before the books are, so that no message is hidden for a memory that SillyTavern does not have yet.
    const hiding = await client.get(`${address}/hiding`);
    /** @type {ChatView} */
    const view = await client.get(address);
    const booksArrived = await this.#syncBooks(view);
    if (!isGenerating()) {
      await receiveBinding(chat, view);
      const stillTrue = () => this.#sender.isInStep(hiding.revision) && !isGenerating();
      if (booksArrived) await applyHiding(chat, hiding, stillTrue);
    }
    if (!isGenerating()) await this.#sender.send({ id: view.id, view });
    this.view = await client.get(address);
  }

  /** @param {ChatView} view */
  async #syncBooks({ books, settings }) {
    const names = [...books, ...Object.values(settings.side_prompts.books)].filter(Boolean);
    for (const name of names.filter((name) => !this.#checked.has(name))) {
      this.#checked.add(name);
      await this.shelf.touch(name); // another device may have edited the file while the service was down
    }
    return this.shelf.syncWanted(names);
  }
}

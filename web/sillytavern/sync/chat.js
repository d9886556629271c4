/** One opening of one chat, and the order in which it is brought into step with the service. */

import { path } from "../../components/client.js";
import { booksOf, castIn } from "../cast/state.js";
import { syncCast } from "../cast/sync.js";
import { isGenerating } from "../tavern-api.js";
import { namedBook, receiveBinding, sendBinding } from "./binding.js";
import { applyHiding } from "./hiding.js";
import { identify } from "./identity.js";
import { MessageSender } from "./messages.js";

/** @import {ChatView} from "./identity.js" */
/** @import {OpenChat} from "./open-chat.js" */
/** @import {BookSyncScheduler} from "./book-scheduler.js" */

/** @param {ChatView} view */
const coverage = ({ highest_processed, gaps, stale }) => JSON.stringify([highest_processed, gaps, stale]);

export class ChatSync {
  /** @type {ChatView | null} */
  view = null;
  /** @type {Set<string>} The books that were looked at since the chat was opened. */
  #checked = new Set();
  #sender;

  /**
   * @param {BookSyncScheduler} bookScheduler
   * @param {OpenChat} chat
   */
  constructor(bookScheduler, chat) {
    this.client = bookScheduler.client;
    this.bookScheduler = bookScheduler;
    this.chat = chat;
    this.#sender = new MessageSender(bookScheduler.client, bookScheduler.workspace, chat);
  }

  /** @param {number} revision */
  isInStep(revision) {
    return this.#sender.isInStep(revision);
  }

  /** @param {boolean} force Accept the loss of most of the chat. */
  async run(force) {
    // An edit in the lorebook can change what is remembered, and with it what should be hidden.
    if (await this.#pass(force)) await this.#pass(force);
  }

  /** Sends only the messages and the cast. It does nothing before the chat's first full sync. */
  async sendStory() {
    const { client, chat, view } = this;
    if (!view) return;
    await this.#sender.sendLatest(view.id);
    if (castIn(chat.metadata)?.chosen) await syncCast(client, chat, view.id);
  }

  /**
   * @param {boolean} force
   * @returns {Promise<boolean>} Whether what the memories cover changed on the way.
   */
  async #pass(force) {
    const { client, chat } = this;
    // A branch is made from the service's copy of its parent's book, which must have the user's edits by then.
    const inherited = [namedBook(chat.metadata), ...booksOf(castIn(chat.metadata)?.members)];
    const [failure] = this.view ? [] : await this.bookScheduler.syncShared((name) => inherited.includes(name));
    if (failure) throw failure.error;

    const identity = await identify(client, chat);
    const address = path`/chats/${identity.id}`;
    this.view = identity.view;
    await this.#sender.send(identity, force);
    if (identity.view) await sendBinding(client, chat, identity.view);
    await syncCast(client, chat, identity.id);

    // Hiding is fetched before the books, so that no message is hidden for a memory that SillyTavern lacks.
    const hiding = await client.get(`${address}/hiding`);
    /** @type {ChatView} */
    const view = await client.get(address);
    await this.#ruleOutExcerpts(view);
    const booksArrived = await this.#syncBooks(view);
    if (!isGenerating()) {
      await receiveBinding(chat, view);
      const stillTrue = () => this.#sender.isInStep(hiding.revision) && !isGenerating();
      if (booksArrived) await applyHiding(chat, hiding, stillTrue);
    }
    if (!isGenerating()) await this.#sender.send({ id: view.id, view });
    /** @type {ChatView} */
    const latest = await client.get(address);
    this.view = latest;
    return coverage(latest) !== coverage(view);
  }

  /**
   * Turns off word-for-word excerpts in place of memories, unless the user has set that option for this chat.
   * @param {ChatView} view
   */
  async #ruleOutExcerpts({ id, own_settings }) {
    if ("allow_excerpts" in own_settings) return;
    await this.client.patch(path`/chats/${id}`, { settings: { allow_excerpts: false } });
  }

  /** @param {ChatView} view */
  async #syncBooks({ books, settings }) {
    const names = [...books, ...Object.values(settings.side_prompts.books)].filter(Boolean);
    for (const name of names.filter((name) => !this.#checked.has(name))) {
      this.#checked.add(name);
      await this.bookScheduler.touch(name); // another device may have edited the file while the service was down
    }
    return this.bookScheduler.syncWanted(names);
  }
}

/** One opening of one chat, and the order in which it is brought into step with the service. */

import { path } from "../../components/client.js";
import { changedPlayers } from "../cast/players.js";
import { booksOf, castIn } from "../cast/state.js";
import { syncCast } from "../cast/sync.js";
import { isGenerating } from "../tavern-api.js";
import { namedBook, receiveBinding, sendBinding } from "./binding.js";
import { sendRestoredChat } from "./deleted-chats.js";
import { forgetFork } from "./fork.js";
import { applyHiding, changesByRecord, recordHiding } from "./hiding.js";
import { identify, unlessNotFound } from "./identity.js";
import { hasUnsentEdits, tabCopy } from "./lorebook-file.js";
import { MessageSender } from "./messages.js";
import { ChatNews } from "./news.js";
import { sendRegexScripts } from "./regex-scripts.js";
import { followRenamedBooks } from "./renamed-books.js";

/** @import {ChatView} from "./identity.js" */
/** @import {Hiding, News} from "./news.js" */
/** @import {OpenChat} from "./open-chat.js" */
/** @import {BookSyncScheduler} from "./book-scheduler.js" */

/** @param {ChatView} view */
const coverage = ({ highest_processed, gaps, stale }) => JSON.stringify([highest_processed, gaps, stale]);

/** @type {(news: News) => ChatView} A copy, since `sendRegexScripts` changes it. */
const viewIn = ({ chat }) => ({ ...chat });

export class ChatSync {
  /** @type {ChatView | null} */
  view = null;
  /** @type {Set<string>} The books that were looked at since the chat was opened. */
  #checked = new Set();
  #sender;
  /** @type {import("../cast/players.js").Players | undefined} As the service last gave them. */
  #players;
  /** @type {string | null} The `#bookState` for which hiding was last brought up to date. */
  #settledFor = null;
  /** The service's last answer about hiding that this device has recorded. */
  #recorded = "";
  /** @type {AbortSignal | undefined} While a reply waits for the sync, its deadline. */
  awaitedUntil;

  /**
   * @param {BookSyncScheduler} bookScheduler
   * @param {OpenChat} chat
   */
  constructor(bookScheduler, chat) {
    this.client = bookScheduler.client;
    this.bookScheduler = bookScheduler;
    this.chat = chat;
    this.news = new ChatNews(this.client);
    this.#sender = new MessageSender(this.news, bookScheduler.workspace, chat);
  }

  /** @param {number} revision */
  isInStep(revision) {
    return this.#sender.isInStep(revision);
  }

  /** Whether the next prompt would get the right book and the right messages without another sync. */
  async isSettled() {
    const { chat, bookScheduler } = this;
    if (this.#settledFor !== this.#bookState() || hasUnsentEdits(namedBook(chat.metadata))) return false;
    return !(await changesByRecord(chat, bookScheduler.workspace)).length;
  }

  #bookState() {
    const book = namedBook(this.chat.metadata);
    return JSON.stringify([book, book && tabCopy(book)?.lorewright?.revision]);
  }

  /** The chat is left alone while a reply is written, but not while the reply is still waiting for this sync. */
  #mayWrite() {
    return !isGenerating() || this.awaitedUntil?.aborted === false;
  }

  /** @param {boolean} force Accept the loss of most of the chat. */
  async run(force) {
    // An edit in the lorebook can change what is remembered, and with it what should be hidden.
    if (await this.#pass(force)) await this.#pass(force);
  }

  /** Sends only the messages, the regex scripts and the cast. It does nothing before the chat's first full sync. */
  async sendStory() {
    const { client, chat, view } = this;
    if (!view) return;
    await sendRegexScripts(client, chat, view);
    await this.#sender.sendLatest(view.id);
    const isDue = castIn(chat.metadata)?.chosen || !this.#players || changedPlayers(chat, this.#players);
    if (isDue) this.#players = await syncCast(client, chat, view.id);
  }

  /**
   * @param {boolean} force
   * @returns {Promise<boolean>} Whether the book or what its memories cover changed on the way.
   */
  async #pass(force) {
    const { client, chat } = this;
    // A branch is made from the service's copy of its parent's book, which must have the user's edits by then.
    const inherited = [namedBook(chat.metadata), ...booksOf(castIn(chat.metadata)?.members)];
    if (!this.view) await followRenamedBooks(client, this.bookScheduler.workspace, inherited);
    const [failure] = this.view
      ? []
      : await this.bookScheduler.syncShared({ which: (name) => inherited.includes(name) });
    if (failure) throw failure.error;

    this.#settledFor = null;
    await this.#offerChanges(force).catch(unlessNotFound);
    const identity = await identify(client, chat, async (id) => viewIn(await this.news.current(id)));
    const current = () => this.news.current(identity.id);
    this.view = identity.view;
    if (identity.view) await sendRegexScripts(client, chat, identity.view); // first, since new messages start jobs
    await this.#sender.send(identity, force);
    if (identity.view) await sendBinding(client, chat, identity.view);
    if (identity.view) await sendRestoredChat(client, chat, identity.view);
    this.#players = await syncCast(client, chat, identity.id, async () => (await current()).cast);

    const book = namedBook(chat.metadata);
    if (hasUnsentEdits(book)) await this.bookScheduler.syncWanted([book]); // hiding must follow from these edits

    // The books are no older than the hiding, so that no message is hidden for a memory that SillyTavern lacks.
    const news = await current();
    const view = viewIn(news);
    await this.#ruleOutExcerpts(view);
    await sendRegexScripts(client, chat, view);
    const stateBefore = this.#bookState();
    const booksArrived = await this.#syncBooks(view, await current());
    const bookChanged = this.#bookState() !== stateBefore;
    if (this.#mayWrite()) {
      await receiveBinding(chat, view);
      if (booksArrived) await this.#receiveHiding(news.hiding, news.chat.revision);
    }
    if (this.#mayWrite()) await this.#sender.send({ id: view.id, view });
    const latest = viewIn(await current());
    this.view = latest;
    return bookChanged || coverage(latest) !== coverage(view);
  }

  /**
   * Once the chat has been synced, its changes go first, because their answer holds all that the pass needs to know.
   * @param {boolean} force
   */
  async #offerChanges(force) {
    const { client, chat, view } = this;
    if (!view || view.id !== chat.mark?.id) return;
    await sendRegexScripts(client, chat, view);
    await this.#sender.offerChanges(view.id, force);
  }

  /**
   * @param {Hiding} hiding
   * @param {number} revision The revision of the chat that its positions count in.
   */
  async #receiveHiding(hiding, revision) {
    const { chat, bookScheduler } = this;
    const stillTrue = () => this.#sender.isInStep(revision) && this.#mayWrite();
    if (!stillTrue()) return;
    const [state, { covered }] = [this.#bookState(), hiding];
    const answer = JSON.stringify([revision, covered, namedBook(chat.metadata), chat.mark?.id]);
    if (answer !== this.#recorded) await recordHiding(chat, bookScheduler.workspace, covered);
    this.#recorded = answer;
    if (!(await applyHiding(chat, hiding, stillTrue))) return;
    forgetFork(chat);
    this.#settledFor = state;
  }

  /**
   * Turns off word-for-word excerpts in place of memories, unless the user has set that option for this chat.
   * @param {ChatView} view
   */
  async #ruleOutExcerpts({ id, own_settings }) {
    if ("allow_excerpts" in own_settings) return;
    await this.client.patch(path`/chats/${id}`, { settings: { allow_excerpts: false } });
  }

  /**
   * @param {ChatView} view
   * @param {News} news
   */
  async #syncBooks({ books, settings }, news) {
    const names = [...books, ...Object.values(settings.side_prompts.books)].filter(Boolean);
    for (const name of names.filter((name) => !this.#checked.has(name))) {
      this.#checked.add(name);
      await this.bookScheduler.touch(name); // another device may have edited the file while the service was down
    }
    return this.bookScheduler.syncWanted(names, news);
  }
}

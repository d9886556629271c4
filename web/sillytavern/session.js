/** The extension's one connection to the service: the `Host` of every component, and what keeps SillyTavern in step. */

import { ApiError, Client } from "../components/client.js";
import { describe } from "../components/dom.js";
import { emitter } from "../components/host.js";
import { submitJob } from "../components/panels/kit/jobs.js";
import { openChatView } from "./chat/view.js";
import { hasUnpaired, noteWorkspace, readLink, storedPairing, storePairing } from "./pairing/link.js";
import { pluginPairing } from "./pairing/plugin.js";
import { DIRECT, findRoute, isDisconnection, isNoAnswer } from "./pairing/route.js";
import { prepareWorkspace } from "./pairing/workspace.js";
import { refreshCatalog } from "./saved-catalog.js";
import { BookSyncScheduler } from "./sync/book-scheduler.js";
import { ChatSync } from "./sync/chat.js";
import { sendDeletedChats } from "./sync/deleted-chats.js";
import { noteFork } from "./sync/fork.js";
import { Interrupted, OpenChat } from "./sync/open-chat.js";
import { context, isGenerating, toast } from "./tavern-api.js";

/** @import {Host} from "../components/host.js" */
/** @import {News} from "./sync/news.js" */
/** @import {Pairing} from "./pairing/link.js" */

const SOON = 400;
const AFTER_FAILURE = 5000;
const WHEN_IDLE = 30_000;

const NOT_PAIRED = {
  code: "not_paired",
  message: "Lorewright is not paired yet.",
  hint: "Paste its pairing link under Extensions, Lorewright.",
};

/**
 * Ignores the failure of a step that the next sync tries again, unless the connection is lost.
 * @param {unknown} error
 */
function unlessDisconnected(error) {
  if (isDisconnection(error)) throw error;
}

class Session {
  /** @type {Pairing | null} */
  pairing = null;
  route = DIRECT;
  connected = false;
  /** @type {any} Why the last sync failed, if it did. */
  problem = null;
  /** @type {import("./sync/book-scheduler.js").Failure[]} Shared lorebooks that the last sync went on without. */
  failedBooks = [];
  /** @type {Host["connections"]} */
  connections;
  /** @type {Host["showMessage"]} */
  showMessage;
  /** @type {Host["profileSaved"]} */
  profileSaved;
  /** @type {Host["dropSavedContext"]} */
  dropSavedContext;
  /** @type {Host["promptReuse"]} */
  promptReuse;
  /** @type {((news: News | null) => Promise<void>) | undefined} The last step of every sync that reaches the service. */
  afterSync;
  /** @type {((url: string) => void) | undefined} Hears when each of this tab's writes begins, and when it ends. */
  onWrite;

  client = this.#newClient();

  #changes = emitter();
  #status = emitter();
  /** @type {BookSyncScheduler | null} */
  #bookScheduler = null;
  /** @type {OpenChat | null} */
  #open = null;
  /** @type {ChatSync | null} */
  #sync = null;
  /** @type {Promise<unknown>} */
  #queue = Promise.resolve();
  #waiting = false;
  #timer = 0;

  notify = toast;
  onChange = this.#changes.subscribe;
  /** Fires when `pairing`, `connected`, `problem` or `failedBooks` may have changed. */
  onStatus = this.#status.subscribe;

  /** The chat that this tab has open, whether or not the service knows it. */
  get openChat() {
    return this.#open?.isOpen ? this.#open : null;
  }

  /** The service's view of the open chat as of the last sync, or null. */
  state = () => (this.#open?.isOpen && this.#sync?.view) || null;

  chat = () => this.state()?.id ?? null;

  /** Whether a chat is open whose id on the service is not known yet. */
  awaitsFirstSync = () => Boolean(this.#open?.isOpen && !this.state());

  /** @param {number} revision Whether the service's positions, as of this revision of the chat, are this tab's. */
  isInStep = (revision) => Boolean(this.state() && this.#sync?.isInStep(revision));

  /**
   * What the service says of the open chat. It is asked only if something may have changed since the last sync.
   * @param {string | null} [id] The chat that the caller means.
   * @returns {Promise<News | null>} Null if that chat is not open, or has not been synced.
   */
  news = async (id = this.chat()) => (id && id === this.chat() && this.#sync ? this.#sync.news.current(id) : null);

  changed = () => {
    this.#sync?.news.outdate();
    this.#changes.emit();
    this.syncSoon();
  };

  /**
   * Syncs the open chat now. It fails if the user leaves that chat first, so what follows is never done to another.
   * @param {{force?: boolean}} [options] `force` accepts that most of the chat has been deleted.
   * @returns {Promise<void>}
   */
  flush = async ({ force = false } = {}) => {
    const open = this.openChat;
    await this.#enqueue(() => this.#syncRound({ asked: true, force }));
    if (open && !open.isOpen) throw new Interrupted();
  };

  /**
   * The short sync that a reply waits for. It sends only the messages and who is in the scene.
   * @param {AbortSignal} tooLate The reply has gone ahead, and must not be sent half written.
   * @returns {Promise<void>}
   */
  syncStory = (tooLate) =>
    this.#enqueue(async () => {
      const wholeRound = () => {
        tooLate.throwIfAborted();
        return this.#syncRound({ asked: true });
      };
      tooLate.throwIfAborted();
      const shortRound = () => sendDeletedChats(this.client).then(() => this.#sync?.sendStory());
      // If the short sync fails, a full round either repairs the cause or reports it.
      await (this.connected && this.state() ? shortRound().catch(wholeRound) : wholeRound());
    });

  /**
   * The sync that a reply waits for if the chat is newly opened, or its book or a hidden message has changed.
   * It never fails: `problem` says what went wrong.
   * @param {AbortSignal} tooLate The reply goes ahead.
   */
  settle = async (tooLate) => {
    const [open, waiting] = [this.#open, new AbortController()];
    const stillWaiting = AbortSignal.any([tooLate, waiting.signal]);
    const isSettled = async () => {
      if (this.#sync) this.#sync.awaitedUntil = stillWaiting;
      return this.#sync?.isSettled();
    };
    const round = async () => {
      if (!(await isSettled()) && !tooLate.aborted && open?.isOpen) await this.#syncRound({ asked: true });
    };
    const deadline = new Promise((resolve) => tooLate.addEventListener("abort", resolve));
    // It is checked again in its turn, because a sync that is under way may do all that is needed.
    const done = isSettled().then((settled) => (settled ? undefined : this.#enqueue(round)));
    await Promise.race([done.catch(() => {}), deadline]);
    waiting.abort();
  };

  /**
   * Submits a job for the open chat as it is now. A job that is stored as blocked is explained, and returned too.
   * @param {string} kind
   * @param {object | Promise<object>} [params] However long they take, the job is not for a chat opened meanwhile.
   * @param {{profile?: string | null, review?: boolean}} [options]
   * @returns {Promise<any>} The job, or null if the user was asked something and thought better of it.
   */
  submit = async (kind, params = {}, options = {}) => {
    const [{ id: chat }, given] = await Promise.all([openChatView(this), params]);
    const job = await submitJob(this, { kind, chat, params: given, ...options });
    if (job?.state === "blocked") toast(`${describe(job.error)} The job is waiting in the Jobs drawer.`, "warning");
    return job;
  };

  async start() {
    this.#use(storedPairing());
    this.chatLoaded();
    const offered = !this.pairing && !hasUnpaired() && (await pluginPairing());
    if (offered && !storedPairing()) await this.pair(offered);
  }

  /**
   * Keeps the link even if the service does not answer yet. `problem` then says why.
   * @param {string | Pairing} link
   */
  async pair(link) {
    const pairing = typeof link === "string" ? readLink(link) : link;
    storePairing(pairing);
    await this.#enqueue(() => {
      this.#use(pairing);
      return this.#syncRound({ asked: true, justPaired: true }).catch(() => {});
    });
  }

  async unpair() {
    storePairing(null);
    await this.#enqueue(() => this.#use(null));
  }

  /** @param {string} name */
  shareLorebook = async (name) => {
    await this.#enqueue(() => this.#bookScheduler?.share(name));
    this.changed();
  };

  chatLoaded() {
    this.#open = OpenChat.loaded();
    if (this.#open) noteFork(this.#open);
    this.#sync = this.#bookScheduler && this.#open && new ChatSync(this.#bookScheduler, this.#open);
    this.changed();
  }

  /** @param {string} name */
  bookEdited(name) {
    this.#bookScheduler?.touch(name);
    this.syncSoon();
  }

  syncSoon() {
    if (this.#waiting || !this.pairing) return;
    this.#waiting = true;
    const round = () => {
      this.#waiting = false;
      return this.#syncRound({});
    };
    // What went wrong is in `problem`.
    setTimeout(() => this.#enqueue(round).catch(() => {}), SOON);
  }

  /** @param {Pairing | null} pairing */
  #use(pairing) {
    Object.assign(this, { pairing, route: DIRECT, connected: false, problem: null, failedBooks: [] });
    this.client = this.#newClient();
    this.#resetSync();
    this.#status.emit();
    this.#changes.emit();
  }

  #resetSync() {
    const workspace = this.pairing?.workspace;
    this.#bookScheduler = workspace ? new BookSyncScheduler(this.client, workspace) : null;
    this.#sync = this.#bookScheduler && this.#open && new ChatSync(this.#bookScheduler, this.#open);
  }

  #newClient() {
    const { pairing } = this;
    if (!pairing) return new Client({ url: "", token: "", fetch: () => Promise.reject(new ApiError(NOT_PAIRED)) });
    return new Client({
      ...pairing,
      fetch: (url, request) => {
        const noteWrite = () => request?.method === "GET" || this.onWrite?.(String(url));
        noteWrite();
        return this.route.fetch(url, request).finally(noteWrite);
      },
    });
  }

  /**
   * Runs `work` after all earlier work, so that only one task at a time touches SillyTavern's files.
   * @template T
   * @param {() => T | Promise<T>} work
   */
  #enqueue(work) {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }

  /** @param {{asked?: boolean, force?: boolean, justPaired?: boolean}} options */
  async #syncRound({ asked = false, force = false, justPaired = false }) {
    const { pairing } = this;
    if (!pairing) throw new ApiError(NOT_PAIRED);
    const outline = () => JSON.stringify([this.connected, this.state()]);
    const before = outline();
    this.#sync?.news.outdate();
    try {
      if (!this.connected) await this.#connect(pairing, justPaired);
      await sendDeletedChats(this.client).catch(unlessDisconnected); // first, so that no new chat continues one
      // A reply that is still being written is not part of the story yet.
      const ready = this.#open?.isOpen && context().chat.length && (asked || !isGenerating());
      try {
        if (ready) await this.#sync?.run(force);
      } finally {
        const news = (await this.news().catch(unlessDisconnected)) ?? null;
        this.failedBooks = (await this.#bookScheduler?.syncShared({ news })) ?? [];
        await this.afterSync?.(news).catch(unlessDisconnected);
      }
      if (ready || !this.#sync) this.problem = null;
    } catch (error) {
      if (!(error instanceof Interrupted)) this.problem = error;
      if (isDisconnection(error)) this.connected = false;
      throw error;
    } finally {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => document.hidden || this.syncSoon(), this.connected ? WHEN_IDLE : AFTER_FAILURE);
      this.#status.emit();
      if (outline() !== before) this.#changes.emit();
    }
  }

  /**
   * @param {Pairing} pairing
   * @param {boolean} justPaired
   */
  async #connect(pairing, justPaired) {
    this.route = await findRoute(pairing);
    this.#sync?.news.forget();
    const { workspace_id } = await this.client.get("/service");
    if (workspace_id !== pairing.workspace) {
      noteWorkspace(pairing, workspace_id);
      this.#resetSync();
      await this.#bookScheduler?.touchAll(); // nobody noted the edits that were made before this pairing
    }
    await refreshCatalog(this.client).catch((error) => {
      if (isNoAnswer(error)) throw error;
      toast(`Some screens and macros may be missing. Update and restart Lorewright. ${describe(error)}`, "warning");
    });
    await prepareWorkspace(this, justPaired).catch((error) => {
      if (isNoAnswer(error)) throw error;
      toast(`No model is set up yet. ${describe(error)}`, "warning");
    });
    this.connected = true;
    this.problem = null;
    this.#status.emit();
  }
}

export const session = new Session();

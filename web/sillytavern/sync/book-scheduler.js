/** Which lorebooks need syncing: those that either side has changed since this browser last did it. */

import { path } from "../../components/client.js";
import { isDisconnection } from "../pairing/route.js";
import { context, deviceStore } from "../tavern-api.js";
import { BookSync } from "./book.js";
import { hasUnsentEdits, olderTabCopy } from "./lorebook-file.js";

/** @import {Client} from "../../components/client.js" */
/** @import {BookSummary} from "./book.js" */
/** @import {News} from "./news.js" */
/** @typedef {{name: string, error: unknown}} Failure */

export class BookSyncScheduler {
  /** @type {Promise<Map<string, number>>} Each book's revision when it was last synced. */
  #synced;
  #key;

  /**
   * @param {Client} client
   * @param {string} workspace
   */
  constructor(client, workspace) {
    this.client = client;
    this.workspace = workspace;
    this.#key = `books ${workspace}`;
    this.#synced = deviceStore.get(this.#key).then((stored) => new Map(stored));
  }

  /**
   * Marks a book for the next sync. The mark outlasts a reload.
   * @param {string} name
   */
  async touch(name) {
    const synced = await this.#synced;
    if (synced.delete(name)) await deviceStore.set(this.#key, synced);
  }

  async touchAll() {
    for (const name of [...(await this.#synced).keys()]) await this.touch(name);
  }

  /**
   * Gives the service a lorebook that no chat is bound to, so that jobs can read it or write to it.
   * @param {string} name
   */
  async share(name) {
    const isThere = async () => (await this.#books()).some((book) => book.name === name);
    if (!(await isThere())) await this.client.put(path`/books/${name}`, { entries: {} });
    await this.touch(name);
    await this.syncWanted([name]);
  }

  /**
   * Syncs the books that the open chat writes to. They are created in SillyTavern if it lacks them.
   * @param {(string | null)[]} names
   * @param {News | null} [news] It spares asking the service.
   * @returns {Promise<boolean>} Whether they are all up to date in SillyTavern now.
   */
  async syncWanted(names, news) {
    let settled = true;
    for (const book of news?.books ?? (await this.#books())) {
      if (names.includes(book.name)) settled = (await this.#sync(book, true, news)) && settled;
    }
    return settled;
  }

  /**
   * Syncs the books that both sides have, such as that of a chat whose job finished after the user left it.
   * @param {{which?: (name: string) => boolean, news?: News | null}} options
   * @returns {Promise<Failure[]>} A book that fails does not hold up the rest.
   */
  async syncShared({ which = () => true, news }) {
    const here = new Set(context().getWorldInfoNames());
    const failures = [];
    for (const book of (news?.books ?? (await this.#books())).filter(({ name }) => here.has(name) && which(name))) {
      try {
        await this.#sync(book, false, news);
      } catch (error) {
        if (isDisconnection(error)) throw error;
        failures.push({ name: book.name, error });
      }
    }
    return failures;
  }

  /** @returns {Promise<BookSummary[]>} */
  #books() {
    return this.client.all("/books");
  }

  /**
   * @param {BookSummary} book
   * @param {boolean} wanted
   * @param {News | null} [news]
   */
  async #sync(book, wanted, news) {
    const synced = await this.#synced;
    // Prompts are built from the tab's copy, which a slow load or the editor can replace with an older one.
    const differs = wanted && (olderTabCopy(book.name, book.revision) || hasUnsentEdits(book.name));
    if (synced.get(book.name) === book.revision && !book.awaited && !differs) return true;
    synced.set(book.name, book.revision); // first, so that an edit made meanwhile takes it out again
    let settled = false;
    try {
      settled = await new BookSync(this.client, this.workspace, book, news?.feeds.get(book.name)).run(wanted);
      return settled;
    } finally {
      if (!settled) synced.delete(book.name);
      await deviceStore.set(this.#key, synced);
    }
  }
}

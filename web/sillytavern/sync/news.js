/** This tab's copy of what the service says of a chat. Each answer holds only the parts that have changed. */

import { path } from "../../components/client.js";

/**
 * @import {Client, Query} from "../../components/client.js"
 * @import {Fold} from "../../components/panels/folds-parts.js"
 * @import {FoldDisplay} from "../folds/state.js"
 * @import {Range} from "../../components/client.js"
 * @import {BookSummary} from "./book.js"
 * @import {ChatView} from "./identity.js"
 * @import {Change} from "./sync-record.js"
 *
 * @typedef {{items: Change[], next: string | null, revision: number, fields: Record<string, any>}} Changes
 * @typedef {Changes & {since: number}} Feed A book's changes after its revision `since`.
 * @typedef {{hide: Range[], unhide: Range[], covered: (Range & {uid: number})[]}} Hiding
 *
 * @typedef {object} News All its parts are from one moment. They are shared, so they must not be changed.
 * @property {string} version
 * @property {ChatView} chat
 * @property {Hiding} hiding
 * @property {any} cast
 * @property {BookSummary[]} books
 * @property {Map<string, Feed>} feeds By book, the changes that came last.
 * @property {Fold[]} folds
 * @property {FoldDisplay} showing
 * @property {Record<string, string>} entry_counts
 * @property {{tier: number, sources: number}[]} tier_notices
 * @property {string} facts_version
 */

export class ChatNews {
  /** @type {{id: string, news: News, asOf: number} | null} */
  #kept = null;
  #outdatings = 0;
  /** @type {Promise<unknown>} */
  #queue = Promise.resolve();

  /** @param {Client} client */
  constructor(client) {
    this.client = client;
  }

  /** Makes the next `current` ask the service. Anything that this tab writes to the service does that too. */
  outdate() {
    this.#outdatings += 1;
  }

  /** For a service that may have been restored or replaced, and so cannot tell what has changed. */
  forget() {
    this.#kept = null;
  }

  /**
   * @param {string} id
   * @returns {Promise<News>}
   */
  current(id) {
    return this.#inTurn(id, async (known) => {
      const asOf = this.#now;
      if (known && this.#kept?.asOf === asOf) return known;
      const fresh = await this.client.getIfChanged(path`/chats/${id}/sync`, known && `"${known.version}"`);
      return this.#keep(id, known, fresh?.body ?? {}, asOf);
    });
  }

  /**
   * Sends a delta, and takes the news from its answer.
   * @param {string} id
   * @param {object} delta
   * @param {Query} query
   * @returns {Promise<{revision: number}>}
   */
  send(id, delta, query) {
    return this.#inTurn(id, async (known) => {
      const asOf = this.#now + 1; // the answer knows of this write
      const body = { ...delta, since: known?.version ?? "" };
      const { revision, news } = await this.client.post(path`/chats/${id}/sync`, body, { query });
      this.#keep(id, known, news, asOf);
      return { revision };
    });
  }

  get #now() {
    return this.client.writes + this.#outdatings;
  }

  /**
   * One request at a time, so that an older answer never replaces a newer one.
   * @template T
   * @param {string} id
   * @param {(known: News | null) => Promise<T>} ask
   */
  #inTurn(id, ask) {
    const done = this.#queue.then(() => ask(this.#kept?.id === id ? this.#kept.news : null));
    this.#queue = done.catch(() => {});
    return done;
  }

  /**
   * @param {string} id
   * @param {News | null} known
   * @param {any} answer
   * @param {number} asOf
   * @returns {News}
   */
  #keep(id, known, { changes = {}, ...parts }, asOf) {
    const feeds = new Map(known?.feeds);
    for (const { name, revision } of known?.books ?? []) {
      if (Object.hasOwn(changes, name)) feeds.set(name, { ...changes[name], since: revision });
    }
    this.#kept = { id, news: { ...known, ...parts, feeds }, asOf };
    return this.#kept.news;
  }
}

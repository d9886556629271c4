/** Sending the open chat up: only what changed while this tab knows what the service has, else the whole file. */

import { ApiError, path } from "../../components/client.js";
import { PART_BYTES, sendFile } from "../../components/upload.js";
import { deviceStore, hash, readAttachment } from "../tavern-api.js";
import { Attachments, linkedFiles } from "./attachments.js";
import { withoutBook } from "./binding.js";
import { changesBetween } from "./delta.js";
import { fingerprints } from "./open-chat.js";

/** @import {Identity} from "./identity.js" */
/** @import {ChatNews} from "./news.js" */
/** @import {Message, OpenChat} from "./open-chat.js" */
/**
 * @typedef {object} Sent
 * @property {number} revision
 * @property {number[]} prints
 * @property {number} header
 * @property {string[]} [unread] The attachments that went without their text, and are tried again.
 */

export class MessageSender {
  /** @type {Sent | null | undefined} */
  #sent;
  /** @type {number | null} The chat's `deletions` when the service last accepted it, or null if it has not yet. */
  #deletionsSent = null;
  #attachments = new Attachments(readAttachment);

  /**
   * @param {ChatNews} news
   * @param {string} workspace
   * @param {OpenChat} chat
   */
  constructor(news, workspace, chat) {
    this.news = news;
    this.client = news.client;
    this.chat = chat;
    this.key = JSON.stringify([workspace, chat.place, chat.integrity]);
  }

  /**
   * @param {Identity} identity
   * @param {boolean} [force] The user confirms that most of the chat is meant to go.
   */
  async send({ id, view }, force = false) {
    // The saved state is read only once. What another tab saves later describes messages that this tab lacks.
    if (this.#sent === undefined) this.#sent = await deviceStore.get(this.key);
    const known = view && this.#sent?.revision === view.revision ? this.#sent : null;
    await this.#sendEither(id, known, force, { orFile: () => this.#sendFile(id, !view, force) });
  }

  /**
   * Sends the changes without first asking for the service's revision. If the service refuses them, it may have
   * another chat under that id, so nothing more is sent.
   * @param {string} id
   * @param {boolean} force
   */
  async offerChanges(id, force) {
    if (this.#sent) await this.#sendEither(id, this.#sent, force, {});
  }

  /**
   * For a reply that is waiting: asks for no revision and no news. If the service refuses, sends the whole file.
   * @param {string} id
   */
  async sendLatest(id) {
    await this.#sendEither(id, this.#sent ?? null, false, {
      orFile: () => this.#sendFile(id, false, false),
      hurried: true,
    });
  }

  /**
   * The service refuses to lose most of a chat, in case SillyTavern loaded or saved it badly. That is not the cause
   * if this tab had the whole chat and the user has deleted messages here since.
   * @param {string} id
   * @param {Sent | null} known
   * @param {boolean} force
   * @param {{orFile?: () => Promise<Sent>, hurried?: boolean}} options
   */
  async #sendEither(id, known, force, { orFile, hurried = false }) {
    const { chat } = this;
    const { deletions } = chat;
    const isMeant = this.#deletionsSent !== null && deletions > this.#deletionsSent;
    try {
      const sent = (known && (await this.#sendChanges(id, known, force || isMeant, hurried))) ?? (await orFile?.());
      if (!sent) return;
      await this.#saveSent(sent);
      [this.#deletionsSent, chat.unconfirmedLoss] = [deletions, null];
    } catch (error) {
      if (error instanceof ApiError && error.code === "would_lose_messages") {
        const prints = fingerprints(chat.messages);
        const firstChanged = prints.findIndex((print, at) => print !== known?.prints[at]);
        chat.unconfirmedLoss = { parent: id, shared: firstChanged < 0 ? prints.length : firstChanged };
        this.#deletionsSent = null;
      }
      throw error;
    }
  }

  /** @param {Sent} sent */
  async #saveSent(sent) {
    if (sent === this.#sent) return;
    this.#sent = sent;
    await deviceStore.set(this.key, sent);
  }

  /**
   * Whether the service's positions, as of `revision`, are this tab's.
   * @param {number} revision
   */
  isInStep(revision) {
    return this.#sent?.revision === revision && String(this.#sent.prints) === String(fingerprints(this.chat.messages));
  }

  /**
   * @param {string} id
   * @param {Sent} known
   * @param {boolean} force
   * @param {boolean} hurried
   * @returns {Promise<Sent | null>} Null if they are too large for a request, or the service has something else.
   */
  async #sendChanges(id, known, force, hurried) {
    const stillUnread = await this.#attachments.load(known.unread ?? []);
    const arrived = (known.unread ?? []).filter((url) => !stillUnread.includes(url));
    const { messages } = this.chat;
    const [prints, header] = [fingerprints(messages), this.#header(false)];
    // NaN equals no fingerprint, so a message whose attachment has only now been fetched is sent again.
    const isDue = (/** @type {number} */ at) => linkedFiles(messages[at]).some((url) => arrived.includes(url));
    const wanted = arrived.length ? prints.map((print, at) => (isDue(at) ? Number.NaN : print)) : prints;
    const changes = changesBetween(known.prints, wanted, messages);
    if (!changes.length && known.header === headerHash(header)) return known;
    const sent = { prints, header: headerHash(header), unread: stillUnread };
    const splices = changes.filter((change) => change.op === "splice");
    const changed = splices.flatMap((splice) => splice.messages);
    const { copies, unread } = await this.#attachments.withText(changed, () => this.#stored(id));
    if (!fitsARequest(copies)) return null;
    for (const splice of splices) splice.messages = copies.splice(0, splice.messages.length);
    sent.unread = [...new Set([...sent.unread, ...unread])];
    const delta = { base_revision: known.revision, changes, header, message_count: prints.length };
    try {
      const { revision } = await (hurried
        ? this.client.post(path`/chats/${id}/sync`, delta, { query: { force } })
        : this.news.send(id, delta, { force }));
      return { ...sent, revision };
    } catch (error) {
      if (error instanceof ApiError && error.code === "resync_needed") return null;
      throw error;
    }
  }

  /**
   * @param {string} id
   * @param {boolean} isNew
   * @param {boolean} force
   * @returns {Promise<Sent>}
   */
  async #sendFile(id, isNew, force) {
    const messages = await this.chat.confirmed();
    const sent = { prints: fingerprints(messages), header: headerHash(this.#header(false)) };
    const [header, source] = [this.#header(isNew), isNew ? this.chat.mark?.parent : id];
    const { copies, unread } = await this.#attachments.withText(messages, () => this.#stored(source));
    const { revision } = await sendFile(this.client, "put", path`/chats/${id}`, asLines([header, ...copies]), {
      force,
    });
    return { ...sent, revision, unread };
  }

  /**
   * The lines of the service's copy of a chat, or none if it has no such chat.
   * @param {string | undefined} id
   */
  async #stored(id) {
    if (!id) return [];
    try {
      const file = await (await this.client.request("GET", path`/chats/${id}/export`)).text();
      return file.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
    } catch (error) {
      if (error instanceof ApiError && error.code === "chat_not_found") return [];
      throw error;
    }
  }

  /**
   * The chat file's header. It names the book only for a new chat: later the tab's name for it may be outdated, and
   * the service would take that for a new choice.
   * @param {boolean} isNew
   */
  #header(isNew) {
    const { metadata, mark } = this.chat;
    const chat_metadata = {
      ...(isNew ? metadata : withoutBook(metadata)),
      main_chat: mark?.parent ?? metadata.main_chat,
    };
    return { chat_metadata, user_name: "unused", character_name: "unused" };
  }
}

/** @param {object[]} records Each is written only when it is asked for, so that the tab never holds the whole file. */
function* asLines(records) {
  for (const record of records) yield `${JSON.stringify(record)}\n`;
}

/** @param {Message[]} messages */
function fitsARequest(messages) {
  let bytes = 0;
  for (const line of asLines(messages)) {
    bytes += new TextEncoder().encode(line).length;
    if (bytes > PART_BYTES) return false;
  }
  return true;
}

/** @param {object} header */
function headerHash(header) {
  return hash(JSON.stringify(header));
}

/** Sending the open chat up: only what changed while this tab knows what the service has, else the whole file. */

import { ApiError, path } from "../../components/client.js";
import { deviceStore, hash } from "../tavern-api.js";
import { withoutBook } from "./binding.js";
import { splices } from "./fingerprints.js";
import { fingerprints } from "./open-chat.js";

/** @import {Client} from "../../components/client.js" */
/** @import {Identity} from "./identity.js" */
/** @import {OpenChat} from "./open-chat.js" */
/** @typedef {{revision: number, prints: number[], header: number}} Sent */

export class MessageSender {
  /** @type {Sent | null | undefined} */
  #sent;

  /**
   * @param {Client} client
   * @param {string} workspace
   * @param {OpenChat} chat
   */
  constructor(client, workspace, chat) {
    this.client = client;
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
    await this.#saveSent(
      (known && (await this.#sendChanges(id, known, force))) ?? (await this.#sendFile(id, !view, force)),
    );
  }

  /**
   * Sends the changes without first asking for the service's revision. If the service refuses, sends the whole file.
   * @param {string} id
   */
  async sendLatest(id) {
    const sent = this.#sent && (await this.#sendChanges(id, this.#sent, false));
    await this.#saveSent(sent ?? (await this.#sendFile(id, false, false)));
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
   * @returns {Promise<Sent | null>} Null if the service turns out to have something else.
   */
  async #sendChanges(id, known, force) {
    const { messages } = this.chat;
    const [prints, header] = [fingerprints(messages), this.#header(false)];
    const changes = splices(known.prints, prints, messages);
    if (!changes.length && known.header === headerHash(header)) return known;
    const delta = { base_revision: known.revision, changes, header, message_count: messages.length };
    const sent = { prints, header: headerHash(header) };
    try {
      const { revision } = await this.client.post(path`/chats/${id}/sync`, delta, { query: { force } });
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
    const file = new Blob([this.#header(isNew), ...messages].map((line) => `${JSON.stringify(line)}\n`));
    const { revision } = await this.client.put(path`/chats/${id}`, file, { query: { force } });
    return { ...sent, revision };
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

/** @param {object} header */
function headerHash(header) {
  return hash(JSON.stringify(header));
}

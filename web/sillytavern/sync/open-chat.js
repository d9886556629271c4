/** The chat that this tab has open, and the only safe way to write its file. */

import { ApiError } from "../../components/client.js";
import { betweenSaves, context, hash, isGenerating, postToTavern, saveChatNow } from "../tavern-api.js";
import { fingerprinter, storyPrinter } from "./fingerprints.js";
import { UNHIDDEN } from "./hiding-rules.js";

/**
 * @typedef {Record<string, any>} Message
 *
 * @typedef {object} Place Where SillyTavern keeps a chat. A file name is unique only under its owner.
 * @property {string} owner A character's avatar file, or a group's id.
 * @property {boolean} group
 * @property {string} file
 *
 * @typedef {Place & {id: string, parent?: string, book: string | null, boundary?: number | null}} Mark
 *   Our note in the chat's metadata: its id on the service, and the book and boundary when the two last agreed.
 *   Branches and exports copy it, so it counts as a chat's own only in the place that it names.
 */

/** SillyTavern saves some changes a second after they are made. */
const SAVE_DELAY = 1500;

export const fingerprints = fingerprinter(hash);
export const storyPrints = storyPrinter(hash);

/** The user left the chat, or went on with it, in the middle of a sync. Nothing is wrong: the next one finishes. */
export class Interrupted extends ApiError {
  constructor() {
    super({ code: "interrupted", message: "The chat changed while it was being synced.", hint: "Try again." });
  }
}

export class OpenChat {
  /** Call this only when a chat has finished loading: until then SillyTavern mixes the old one with the new. */
  static loaded() {
    const place = currentPlace();
    return place && new OpenChat(place);
  }

  /** How often the user has deleted messages in this tab since the chat was opened. */
  deletions = 0;
  /** @type {{parent: string, shared: number} | null} While a loss of messages is unconfirmed, how many are unchanged. */
  unconfirmedLoss = null;

  /** @param {Place} place */
  constructor(place) {
    const { chatMetadata, characters, characterId, groups, groupId } = context();
    this.place = place;
    /** @type {string} */
    this.integrity = chatMetadata.integrity;
    /** @type {string} */
    this.ownerName = (
      groupId ? groups.find(/** @param {any} g */ (g) => g.id === groupId) : characters[characterId]
    ).name;
  }

  get isOpen() {
    return samePlace(currentPlace(), this.place) && context().chatMetadata.integrity === this.integrity;
  }

  /** @returns {Message[]} */
  get messages() {
    const { chat } = this.#context;
    if (!chat.length) throw new Interrupted(); // it is emptied for a reload or a switch
    return chat;
  }

  /** @returns {Record<string, any>} */
  get metadata() {
    return this.#context.chatMetadata;
  }

  /** @returns {Mark | undefined} */
  get mark() {
    return this.metadata.lorewright;
  }

  get #context() {
    if (!this.isOpen) throw new Interrupted();
    return context();
  }

  /**
   * The messages of the chat's file, which must tell the same story as this tab. If they do not, another tab has
   * moved on, and whatever this one saved or sent would undo that.
   * @returns {Promise<Message[]>}
   */
  async confirmed() {
    // What we unhide for a reply is saved only with that reply, so it still counts as hidden here.
    const story = (messages = this.messages) =>
      String(fingerprints(messages.map((one) => (one[UNHIDDEN] ? { ...one, is_system: true } : one))));
    const atFirst = story();
    for (const delay of [0, SAVE_DELAY]) {
      await new Promise((resolve) => setTimeout(resolve, delay));
      const saved = await savedMessages(this.place);
      // SillyTavern fills in the greeting's macros when it shows it, without saving.
      const messages = [this.messages[0], ...saved.slice(1)];
      if (saved.length && story(messages) === story()) return messages;
    }
    if (isGenerating() || story() !== atFirst) throw new Interrupted();
    throw new ApiError({
      code: "chat_behind",
      message: "This tab's copy of the chat is not the saved one. It may have gone on in another tab or device.",
      hint: "Reload the chat before you write here.",
    });
  }

  /**
   * Makes a change to the chat and saves it, unless that would overwrite another tab's messages.
   * @param {() => void} change
   */
  async save(change) {
    await this.confirmed();
    await betweenSaves();
    if (!this.isOpen || !context().chat.length) throw new Interrupted();
    change();
    await saveChatNow();
  }
}

/**
 * @param {Place} place
 * @returns {Promise<Message[]>}
 */
export async function savedMessages({ owner, group, file }) {
  const lines = await (group
    ? postToTavern("/chats/group/get", { id: file })
    : postToTavern("/chats/get", { avatar_url: owner, file_name: file }));
  return Array.isArray(lines) ? lines.filter((line, index) => index > 0 || "mes" in line) : [];
}

/** @param {Place} place */
export async function stillExists({ owner, group, file }) {
  if (group) return context().groups.some(/** @param {any} g */ (g) => g.id === owner && g.chats.includes(file));
  const chats = await postToTavern("/characters/chats", { avatar_url: owner, simple: true });
  return Array.isArray(chats) && chats.some((chat) => chat.file_id === file);
}

/**
 * @param {Place | null | undefined} one
 * @param {Place} other
 */
export function samePlace(one, other) {
  return one?.owner === other.owner && one.file === other.file;
}

/** @returns {Place | null} */
function currentPlace() {
  const { chatId, groupId, characters, characterId } = context();
  return chatId ? { owner: groupId || characters[characterId].avatar, group: Boolean(groupId), file: chatId } : null;
}

/** The text of attached files, which SillyTavern keeps outside the chat. Only the service's copy of a message gets it. */

/** @import {Message} from "./open-chat.js" */

/** The service's limit for a message's story text, less some room for separators and macros. */
const MESSAGE_BYTES = 1024 * 1024 - 10_000;

/**
 * Older chats have one `file`. The spread skips SillyTavern's getter of that name, which logs a trace at every call.
 * @type {(message: Message) => {url?: string, text?: unknown, size?: number}[]}
 */
export const filesOf = ({ extra }) => [extra?.files ?? { ...extra }.file ?? []].flat().filter(Boolean);

/** @type {(message: Message) => string[]} */
export const captionsOf = ({ extra }) =>
  [extra, extra?.media].flat().flatMap((one) => (one?.append_title && one.title ? [one.title] : []));

/** @type {(message: Message) => string[]} The addresses of the attachments that come without their text. */
export const linkedFiles = (message) =>
  filesOf(message).flatMap(({ url, text, size = 0 }) => (url && !text && !(size > MESSAGE_BYTES) ? [url] : []));

export class Attachments {
  /** @type {Map<string, string | null>} By address. Null if the file is not worth asking for again. */
  #texts = new Map();
  /** @type {Set<string>} The addresses that the service's copy has been searched for. */
  #searched = new Set();
  #read;

  /** @param {(url: string) => Promise<string | null>} read Gives null for a missing file, and fails if it cannot tell. */
  constructor(read) {
    this.#read = read;
  }

  /**
   * Fetches the files that have not been fetched yet.
   * @param {string[]} urls
   * @returns {Promise<string[]>} Those whose text is still unknown.
   */
  async load(urls) {
    const wanted = [...new Set(urls)];
    const fetchOne = async (/** @type {string} */ url) => this.#texts.set(url, await this.#read(url));
    await Promise.allSettled(wanted.filter((url) => !this.#texts.has(url)).map(fetchOne));
    return wanted.filter((url) => typeof this.#texts.get(url) !== "string");
  }

  /**
   * Copies of the messages as they are at the call, with their attachments' text.
   * @param {Message[]} messages
   * @param {() => Promise<Message[]>} stored The service's copy of the chat. A file that cannot be fetched keeps the
   *   text that it has there, or the service would see an edit.
   * @returns {Promise<{copies: Message[], unread: string[]}>}
   */
  async withText(messages, stored) {
    const copies = messages.map((message) => (linkedFiles(message).length ? structuredClone(message) : { ...message }));
    const urls = copies.flatMap(linkedFiles);
    const failed = await this.load(urls);
    if (failed.some((url) => !this.#searched.has(url))) {
      for (const { url, text } of (await stored()).flatMap(filesOf)) {
        if (url && failed.includes(url) && typeof text === "string") this.#texts.set(url, text);
      }
      for (const url of failed) this.#searched.add(url);
    }
    for (const copy of copies.filter((one) => linkedFiles(one).length)) this.#fill(copy);
    return { copies, unread: failed.filter((url) => typeof this.#texts.get(url) !== "string") };
  }

  /**
   * A text that does not fit is left out rather than cut, so that its message is never hidden half read.
   * @param {Message} copy
   */
  #fill(copy) {
    const [files, urls] = [filesOf(copy), linkedFiles(copy)];
    let room = MESSAGE_BYTES - bytes([copy.mes, ...captionsOf(copy), ...files.map(({ text }) => text)].join(""));
    for (const file of files) {
      const text = file.url && !file.text && urls.includes(file.url) ? this.#texts.get(file.url) : null;
      if (typeof text !== "string" || bytes(text) > room) continue;
      file.text = text;
      room -= bytes(text);
    }
  }
}

/** @param {string} text */
const bytes = (text) => new Blob([text]).size;

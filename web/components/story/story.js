/** One chat's story as the screen reads and changes it. The service decides what is shown, and in which words. */

import { path } from "../client.js";
import { download } from "../dom.js";
import { anyOf, emitter } from "../host.js";

/**
 * @import {Host} from "../host.js"
 *
 * @typedef {object} Line
 * @property {string} id
 * @property {string} title
 * @property {string} text
 * @property {string[]} notes
 * @property {{name: string, label: string, value: string}[]} parts
 * @property {string[]} can
 * @property {boolean} pinned
 * @property {boolean} is_thread
 * @property {string[]} secret_to
 * @property {{start: number, end: number} | null} source
 *
 * @typedef {{name: string, kind: string, aliases: string[], true: Line[], past: Line[]}} BiblePage
 *
 * @typedef {object} Bible
 * @property {string} title
 * @property {string | null} continues
 * @property {{time: Line | null, place: Line | null, people: {name: string, lines: Line[]}[], scene: Line | null}} now
 * @property {Line[]} deadlines
 * @property {Line[]} threads
 * @property {Line[]} settled
 * @property {Line[]} wishes
 * @property {BiblePage[]} pages
 * @property {Line | null} summary
 * @property {Line[]} scenes
 * @property {string[]} people
 * @property {number} spoilers
 * @property {import("./health.js").Health} health
 *
 * @typedef {Record<string, unknown>} LineChange
 */

const EXTENSIONS = { markdown: "md", html: "html" };

export class Story {
  /** Whether to fetch spoilers. Until the user asks for them, they never reach the page. */
  spoilers = false;
  /** @type {string[]} Everyone who can be ticked as knowing a secret. */
  people = [];
  /** @type {string | null} The line whose buttons are on show. */
  openLine = null;
  /** @type {(message: string, undo?: () => Promise<void>) => void} Says what a change did. */
  report = () => {};
  #looks = emitter();

  /**
   * @param {Host} host
   * @param {string} chat
   */
  constructor(host, chat) {
    this.host = host;
    this.chat = chat;
    this.onChange = anyOf(host, { onChange: this.#looks.subscribe }).onChange;
  }

  /** @param {{spoilers?: boolean}} [look] */
  setView(look) {
    Object.assign(this, look);
    this.#looks.emit();
  }

  /** @returns {Promise<Bible>} */
  async load() {
    const bible = await this.host.client.get(this.#address(), { spoilers: this.spoilers });
    this.people = bible.people;
    return bible;
  }

  /** @type {(q: string) => Promise<Line[]>} */
  async search(q) {
    return (await this.host.client.get(`${this.#address()}/search`, { q, spoilers: this.spoilers })).items;
  }

  /** @type {(line: Line, change: LineChange) => Promise<void>} */
  async change(line, change) {
    const query = { spoilers: this.spoilers };
    await this.host.client.patch(this.#address() + path`/lines/${line.id}`, change, { query });
    this.host.changed();
  }

  /** @type {(format: keyof typeof EXTENSIONS, spoilers: boolean) => Promise<void>} */
  async save(format, spoilers) {
    const query = { format, spoilers };
    const response = await this.host.client.request("GET", `${this.#address()}/export`, undefined, { query });
    download(`${this.chat}.${EXTENSIONS[format]}`, await response.blob());
  }

  #address() {
    return path`/chats/${this.chat}/bible`;
  }
}

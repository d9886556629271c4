/** One chat's living memory as the screens read it: for one character or all, and with or without its spoilers. */

import { path } from "../client.js";
import { anyOf, emitter } from "../host.js";
import { openChatNotice } from "../panels/kit/chat.js";

/**
 * @import {Query} from "../client.js"
 * @import {Host} from "../host.js"
 * @import {Values} from "../panels/kit/form.js"
 */

export class Memory {
  /** @type {string | null} The key of the group member whose view is shown. */
  character = null;
  /** Whether to fetch spoilers. Until the user asks for them, they never reach the page. */
  spoilers = false;
  /** Whether this is a group chat, according to the last overview. */
  isGroup = false;
  /** @type {{key: string, name: string}[]} */
  #members = [];
  #looks = emitter();
  /** @type {Promise<Values> | null} */
  #overview = null;

  /**
   * @param {Host} host
   * @param {string} chat
   */
  constructor(host, chat) {
    this.host = host;
    this.chat = chat;
    this.onChange = anyOf(host, { onChange: this.#looks.subscribe }).onChange;
  }

  /** @param {{character?: string | null, spoilers?: boolean}} look */
  setView(look) {
    Object.assign(this, look);
    this.#looks.emit();
  }

  /** @type {(route: string, query?: Query) => Promise<any>} */
  get(route, query) {
    return this.host.client.get(this.#address(route), { character: this.character, spoilers: this.spoilers, ...query });
  }

  /**
   * Changes something, and has every screen look again.
   * @type {(method: string, route: string, body?: unknown, query?: Query) => Promise<void>}
   */
  async send(method, route, body, query) {
    await this.host.client.request(method, this.#address(route), body, { query });
    this.host.changed();
  }

  /** The chat's living memory in outline. Callers that ask at the same moment share one request. */
  async overview() {
    this.#overview ??= this.get("/living");
    queueMicrotask(() => (this.#overview = null));
    const overview = await this.#overview;
    this.isGroup = overview.is_group;
    this.#members = overview.characters;
    return overview;
  }

  /** @param {string} key A member's. One who has left the group goes by it. */
  nameOf(key) {
    return this.#members.find((member) => member.key === key)?.name ?? key;
  }

  /** @param {string} route */
  #address(route) {
    return path`/chats/${this.chat}` + route;
  }
}

/** @param {Values} fact */
export const routeOf = (fact) => path`/facts/${fact.id}`;

/** @param {Host} host */
export function openChat(host) {
  const chat = host.chat();
  if (!chat) throw new Error("Open a chat first.");
  return chat;
}

/**
 * A small display that follows the open chat.
 * @param {Host} host
 * @param {string} route
 * @param {(answer: any, memory: Memory) => import("../dom.js").Child} show
 */
export function aboutOpenChat(host, route, show) {
  return openChatNotice(host, async (chat) => {
    const memory = new Memory(host, chat);
    return show(await memory.get(route), memory);
  });
}

/** Keeps Lorewright running beside SillyTavern. cli/setup/supervised.py is the other end, and describes the messages. */

import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const RECORD = new URL("setup.json", import.meta.url);
const TAVERN = fileURLToPath(new URL("../..", import.meta.url));
const FIRST_PAUSE = 1000;
const LONGEST_PAUSE = 60_000;
const PATIENCE = { files: 20_000, start: 45_000, token: 30_000, stop: 15_000 };

/** @typedef {{handle: string, created?: number}} Account */

/** @returns {{command: string[], environment: Record<string, string>} | null} Null if no set-up installed the plugin. */
export function readRecord() {
  try {
    return JSON.parse(readFileSync(RECORD, "utf8"));
  } catch {
    return null;
  }
}

/** @param {string} line */
function log(line) {
  console.log(`[Lorewright] ${line}`);
}

export class Supervisor {
  /** @type {string | null} Where the service answers, while it does. */
  url = null;
  /** Whether the last attempt ended before the service answered. */
  failed = false;

  #events = new EventEmitter().setMaxListeners(0);
  /** @type {any} */
  #child = null;
  /** @type {Map<string, Promise<string | undefined>>} */
  #tokens = new Map();
  #requests = 0;
  #pause = FIRST_PAUSE;
  #timer = 0;
  #stopping = false;

  /** Resolves once the extension's files are up to date, so that no page loads half of an update. */
  async start() {
    this.#spawn();
    await this.#next("change", PATIENCE.files);
  }

  async stop() {
    this.#stopping = true;
    clearTimeout(this.#timer);
    if (!this.#child) return;
    this.#child.stdin.end();
    await this.#next("closed", PATIENCE.stop);
    this.#child?.kill("SIGKILL");
  }

  /** The service's address. It waits for a service that is starting, but not for one that keeps failing. */
  async address() {
    const deadline = Date.now() + PATIENCE.start;
    while (!this.url && !this.failed && Date.now() < deadline) await this.#next("change", deadline - Date.now());
    return this.url;
  }

  /**
   * The token of this account's own workspace. It is kept only in memory.
   * @param {Account} account
   */
  async tokenOf({ handle, created }) {
    const key = JSON.stringify([handle, created]);
    if (!this.#tokens.has(key)) {
      const id = ++this.#requests;
      this.#child?.stdin.write(`${JSON.stringify({ id, handle, created })}\n`);
      this.#tokens.set(key, this.#next(`token ${id}`, PATIENCE.token));
    }
    const token = await this.#tokens.get(key);
    if (!token) this.#tokens.delete(key);
    return token;
  }

  forgetTokens() {
    this.#tokens.clear();
  }

  /**
   * The value of the next such event, or undefined if it does not come in time.
   * @param {string} event
   * @param {number} patience
   */
  async #next(event, patience) {
    const [value] = await once(this.#events, event, { signal: AbortSignal.timeout(Math.max(patience, 0)) }).catch(
      () => [],
    );
    return value;
  }

  #spawn() {
    const record = readRecord();
    if (!record) {
      this.failed = true; // the set-up has been undone
      return;
    }
    const [program, ...options] = record.command;
    const env = { ...process.env, ...record.environment };
    const child = spawn(program, [...options, "supervised", TAVERN], { env, windowsHide: true });
    const startedAt = Date.now();
    this.#child = child;
    child.on("error", (/** @type {Error} */ error) => {
      log(`${error.message}. If Lorewright or Python has moved, run Lorewright's set-up again.`);
    });
    child.on("close", () => this.#closed(Date.now() - startedAt));
    child.stdin.on("error", () => {}); // it has died, which "close" handles
    createInterface({ input: child.stderr }).on("line", log);
    createInterface({ input: child.stdout }).on("line", (/** @type {string} */ line) => this.#received(line));
  }

  /** @param {string} line */
  #received(line) {
    let message;
    try {
      message = JSON.parse(line);
    } catch {
      return log(line);
    }
    if (message?.token) return this.#events.emit(`token ${message.id}`, message.token);
    if (message?.url) {
      Object.assign(this, { url: message.url, failed: false });
      log(`Running at ${this.url}`);
    }
    this.#events.emit("change");
  }

  /** @param {number} lifetime */
  #closed(lifetime) {
    Object.assign(this, { failed: !this.url, url: null });
    this.#child = null;
    this.forgetTokens();
    this.#events.emit("change");
    this.#events.emit("closed");
    if (this.#stopping) return;
    if (lifetime > LONGEST_PAUSE) this.#pause = FIRST_PAUSE;
    log(`Stopped. Starting it again in ${this.#pause / 1000} s.`);
    this.#timer = setTimeout(() => this.#spawn(), this.#pause);
    this.#pause = Math.min(this.#pause * 2, LONGEST_PAUSE);
  }
}

/**
 * The open chat's folds. They are kept on this device with a fingerprint of their messages, so that they work while
 * the service is away, and so that one is never laid over messages other than those the service saw.
 */

import { path } from "../../components/client.js";
import { emitter } from "../../components/host.js";
import { oneAtATime } from "../../components/live.js";
import { context, deviceStore, hash, on } from "../program.js";
import { fingerprints, OpenChat } from "../sync/open-chat.js";

/**
 * @import {Fold} from "../../components/panels/folds-parts.js"
 * @import {Session} from "../chat/index.js"
 *
 * @typedef {{sender: "custom" | "user" | "character", sender_name: string, auto_scroll: boolean}} Showing
 * @typedef {Fold & {first: number, run: number}} Anchored The fingerprints of its first message, and of them all.
 * @typedef {{folds: Anchored[], showing: Showing}} Known
 */

/** @type {Known} */
const NONE = { folds: [], showing: { sender: "custom", sender_name: "Summary", auto_scroll: false } };

const changes = emitter();
let known = NONE;
let before = NONE;
/** @type {OpenChat | null} */
let open = null;

export const onFolds = changes.subscribe;

export const showing = () => known.showing;

/** The id of a fold that the last change brought, unless that was the opening of the chat. */
export const newest = () =>
  before === NONE ? undefined : known.folds.find(({ id }) => before.folds.every((old) => old.id !== id))?.id;

/**
 * Where the folds are now, each before those within it. One whose messages have changed is left out until the
 * service has seen the change.
 * @returns {Fold[]}
 */
export function folds() {
  if (!known.folds.length || !open?.isOpen) return [];
  const prints = fingerprints(context().chat);
  return known.folds.flatMap((fold) => located(fold, prints) ?? []);
}

/** @param {Session} session */
export function followFolds(session) {
  async function chatLoaded() {
    const chat = OpenChat.loaded();
    open = chat;
    take(NONE);
    const stored = chat && session.pairing && (await deviceStore.get(storeKey(chat)));
    if (stored && open === chat && known === NONE) take(stored);
  }

  const refresh = oneAtATime(async () => {
    const [chat, id] = [open, session.chat()];
    if (!session.pairing && known !== NONE) take(NONE);
    if (!chat || !id || !session.connected) return;
    const answer = await read(session, id).catch(() => null); // the status line reports a service that is down
    if (!answer || open !== chat || !chat.isOpen || !context().chat.length) return;
    if (answer.folds.length && !session.isInStep(answer.revision)) return; // the sync that is due will ask again
    const prints = answer.folds.length ? fingerprints(chat.messages) : [];
    const fresh = { folds: answer.folds.map((fold) => anchored(fold, prints)), showing: answer.showing };
    if (known !== NONE && JSON.stringify(fresh) === JSON.stringify(known)) return;
    take(fresh);
    await deviceStore.set(storeKey(chat), fresh);
  });

  on(["CHAT_CHANGED"], chatLoaded); // SillyTavern waits, so even the first reply has them
  session.onChange(refresh);
  session.onStatus(refresh);
  chatLoaded();
}

/** @param {Known} fresh */
function take(fresh) {
  [before, known] = [known, fresh];
  changes.emit();
}

/** @param {OpenChat} chat */
const storeKey = ({ place }) => JSON.stringify(["folds", place]);

/**
 * @param {Session} session
 * @param {string} id
 * @returns {Promise<{folds: Fold[], revision: number, showing: Showing} | null>} Null if the chat changed meanwhile.
 */
async function read({ client }, id) {
  /** @param {string} [cursor] */
  const page = (cursor) => client.get(path`/chats/${id}/folds`, { limit: 500, cursor });
  const pages = [await page()];
  while (pages.at(-1).next) pages.push(await page(pages.at(-1).next));
  const [{ revision, showing }] = pages;
  return revision === pages.at(-1).revision ? { folds: pages.flatMap(({ items }) => items), revision, showing } : null;
}

/** @type {(prints: number[], start: number, length: number) => number} */
const runAt = (prints, start, length) => hash(String(prints.slice(start, start + length)));

/** @type {(fold: Fold, prints: number[]) => Anchored} */
const anchored = (fold, prints) => ({
  ...fold,
  first: prints[fold.start],
  run: runAt(prints, fold.start, fold.end - fold.start + 1),
});

/** @type {(fold: Anchored, prints: number[]) => Fold | null} */
function located(fold, prints) {
  /** @param {number} at */
  const isAt = (at) => prints[at] === fold.first && runAt(prints, at, fold.end - fold.start + 1) === fold.run;
  if (isAt(fold.start)) return fold;
  const start = prints.findIndex((_, at) => isAt(at));
  /** @param {number} position */
  const moved = (position) => position + start - fold.start;
  return start < 0 ? null : { ...fold, start, end: moved(fold.end), changed: fold.changed.map(moved) };
}

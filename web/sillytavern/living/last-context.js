/**
 * The blocks last received for each speaker in each chat. They outlast a reload, for when the service does not answer.
 *
 * Each item is saved with what it rests on, and is sent only while that holds: its messages and its lorebook entry
 * are checked when it is read, and its fact at every sync.
 */

import { path } from "../../components/client.js";
import { activeCast, isNarrated } from "../cast/state.js";
import { tabCopy } from "../sync/lorebook-file.js";
import { storyPrints } from "../sync/open-chat.js";
import { context, deviceStore, hash } from "../tavern-api.js";
import { NOTHING } from "./injection.js";
import { anchorBlocks, isSupportedBy, itemsOf, keepItems, toldBy } from "./saved-blocks.js";

/**
 * @import {Client} from "../../components/client.js"
 * @import {Session} from "../chat/index.js"
 * @import {OpenChat} from "../sync/open-chat.js"
 * @import {ContextRequest} from "./context-request.js"
 * @import {EntryName} from "./entry-placement.js"
 * @import {Injection} from "./injection.js"
 * @import {SavedBlock} from "./saved-blocks.js"
 *
 * @typedef {object} Saved
 * @property {string} key
 * @property {SavedBlock[]} blocks
 * @property {EntryName[]} [told]
 * @property {string} [chat] The chat's id on the service.
 * @property {string} [version] The version of the workspace's facts at which the items were last known to be true.
 * @property {ContextRequest} [request]
 * @property {boolean} [incomplete] It has lost facts, which may have been corrected rather than deleted.
 */

const STORE_KEY = "last contexts";
const MOST_KEPT = 60;

/** @type {Promise<unknown>} */
let writing = Promise.resolve();
/** @type {string[]} The facts that this tab has changed, in order. An answer that was under way may still hold them. */
const changedFacts = [];

/** @returns {Promise<Saved[]>} The newest last. */
const stored = () => writing.then(async () => (await deviceStore.get(STORE_KEY)) ?? []);

/** @param {(all: Saved[]) => Saved[]} change */
function update(change) {
  writing = stored().then((all) => deviceStore.set(STORE_KEY, change(all).slice(-MOST_KEPT)));
  return writing;
}

/** @type {(saved: Saved, isOutdated: (fact: string) => boolean) => Saved} */
function withoutFacts(saved, isOutdated) {
  const blocks = keepItems(saved.blocks, ({ fact }) => !(fact && isOutdated(fact)));
  return { ...saved, blocks, incomplete: saved.incomplete || itemsOf(blocks).length < itemsOf(saved.blocks).length };
}

/**
 * A fingerprint of an entry as this tab has it. One that was switched off for its summary is still true.
 * @param {EntryName} name
 */
function entryPrint({ book, uid }) {
  const { content, disable, disabledBySummaryId, constant } = tabCopy(book)?.entries?.[uid] ?? {};
  return hash(JSON.stringify([content, Boolean(disable) && disabledBySummaryId === undefined, Boolean(constant)]));
}

/**
 * Has SillyTavern load the books that `entryPrint` will read. It has not yet, for the first reply after a page load.
 * @param {{entry?: EntryName | null}[]} items
 */
function loadBooksOf(items) {
  const missing = new Set(items.flatMap(({ entry }) => (entry && !tabCopy(entry.book) ? [entry.book] : [])));
  return Promise.allSettled([...missing].map((book) => context().loadWorldInfo(book)));
}

export class LastContext {
  /**
   * @param {import("../pairing/link.js").Pairing} pairing
   * @param {OpenChat} chat
   * @param {string} speaker A Narrator knows the secrets of whoever is in the scene, so is another with each cast.
   */
  constructor(pairing, chat, speaker) {
    this.chat = chat;
    this.key = JSON.stringify([pairing.workspace, chat.place, chat.integrity, speaker, isNarrated() && activeCast()]);
  }

  /**
   * @param {boolean} swiping The last message is being written again, so nothing may rest on it.
   * @returns {Promise<Injection>}
   */
  async read(swiping) {
    const saved = (await stored()).find(({ key }) => key === this.key);
    await loadBooksOf(itemsOf(saved?.blocks ?? []));
    if (!saved || !this.chat.isOpen) return NOTHING;
    const prints = storyPrints(this.chat.messages);
    const blocks = keepItems(saved.blocks, isSupportedBy(swiping ? prints.slice(0, -1) : prints, hash, entryPrint));
    return { blocks, told: toldBy(blocks, saved.told ?? []) };
  }

  /**
   * Asks for the blocks, and saves them in the background. The service must have the chat's present messages.
   * @param {Client} client
   * @param {string} id
   * @param {ContextRequest} request
   * @returns {Promise<Injection & {hiddenLeftOut: number}>}
   */
  async fetch(client, id, request) {
    const [prints, changedBefore] = [storyPrints(this.chat.messages), changedFacts.length];
    const answer = await client.post(path`/chats/${id}/context`, { ...request, sources: true });
    const { blocks, told_entries: told } = answer;
    await loadBooksOf(itemsOf(blocks));
    const anchored = anchorBlocks(blocks, prints, hash, entryPrint);
    const saved = { key: this.key, chat: id, version: answer.facts_version, request, told, blocks: anchored };
    const changed = changedFacts.slice(changedBefore);
    update((all) => [...this.#others(all), withoutFacts(saved, (fact) => changed.includes(fact))]);
    return { blocks, told, hiddenLeftOut: answer.hidden_left_out };
  }

  /** @returns {Injection} */
  forget() {
    update((all) => this.#others(all));
    return NOTHING;
  }

  /** @param {Saved[]} all */
  #others(all) {
    return all.filter(({ key }) => key !== this.key);
  }
}

/** @param {string} id The chat's id on the service. */
export const dropSavedContexts = (id) => update((all) => all.filter(({ chat }) => chat !== id));

/** @param {Session} session */
export function keepSavedContextsTrue(session) {
  // A fact that this tab changes goes at once, because the service may stop answering before the next sync.
  session.onWrite = (url) => {
    const [, id] = /\/facts\/([^/?]+)/.exec(url) ?? [];
    if (!id) return;
    changedFacts.push(decodeURIComponent(id));
    update((all) => all.map((saved) => withoutFacts(saved, (fact) => fact === decodeURIComponent(id))));
  };
  session.afterSync = async (news) => {
    await dropOutdatedFacts(session, news);
    await refreshIncomplete(session);
  };
}

/**
 * Checks every chat's saved facts, since a story's facts reach its later chats.
 * @param {Session} session
 * @param {{facts_version: string} | null} news
 */
async function dropOutdatedFacts({ client, pairing }, news) {
  const ours = (await stored()).filter(({ key }) => JSON.parse(key)[0] === pairing?.workspace);
  if (!ours.length) return;
  const { facts_version: version } = news ?? (await client.get("/context/version"));
  const due = ours.filter((saved) => saved.version !== version);
  if (!due.length) return;
  const checkable = due.filter(({ chat }) => chat);
  const contexts = checkable.map(({ chat, version, blocks }) => ({
    chat,
    facts_version: version,
    marks: Object.fromEntries(itemsOf(blocks).flatMap(({ fact, mark }) => (fact ? [[fact, mark]] : []))),
  }));
  const { outdated } = await client.post("/context/check", { contexts });
  await update((all) =>
    all.flatMap((saved) => {
      const checked = due.find((one) => one.key === saved.key && one.version === saved.version);
      if (!checked) return [saved];
      /** @type {string[] | null | undefined} Nothing if the chat is gone, or the context has no sources. */
      const facts = outdated[checkable.indexOf(checked)];
      return facts ? [{ ...withoutFacts(saved, (fact) => facts.includes(fact)), version }] : [];
    }),
  );
}

/**
 * Asks again for the open chat's contexts that have lost items, so that they hold the corrections.
 * @param {Session} session
 */
async function refreshIncomplete(session) {
  for (const { key, blocks, request, incomplete } of await stored()) {
    const [{ pairing, openChat: chat }, view] = [session, session.state()];
    if (!pairing || !chat || !view || !request) continue;
    const last = new LastContext(pairing, chat, request.speaker);
    if (last.key !== key || !session.isInStep(view.revision)) continue;
    await loadBooksOf(itemsOf(blocks));
    if (!chat.isOpen) return;
    if (!incomplete && itemsOf(blocks).every(isSupportedBy(storyPrints(chat.messages), hash, entryPrint))) continue;
    await last.fetch(session.client, view.id, { ...request, swiping: false, record: false });
  }
}

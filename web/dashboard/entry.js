/** One lorebook entry as a card, with what can be done to it. */

import { ApiError, path } from "../components/client.js";
import { confirmDialog, openDialog } from "../components/dialog.js";
import { action, button, h, problem } from "../components/dom.js";
import { openEntryHistory } from "../components/entry-history.js";
import { joinWithDots, messageRange, sentenceCase } from "../components/format.js";
import { behindSpoilerGuard } from "../components/living/spoilers.js";
import { note, pairs, pill, prose, stack } from "../components/panels/kit/blocks.js";
import { startJob } from "../components/panels/kit/jobs.js";
import { isWritten } from "../components/panels/regeneration.js";
import { draftForm } from "../components/review/form.js";

/**
 * @import {Host} from "../components/host.js"
 *
 * @typedef {object} ShownEntry
 * @property {string} book
 * @property {number} uid
 * @property {number} revision
 * @property {string} kind
 * @property {string} title
 * @property {string | null} chat
 * @property {number | null} start
 * @property {number | null} end
 * @property {boolean} excerpt
 * @property {boolean} locked
 * @property {boolean} deleted
 * @property {boolean} in_use
 * @property {{code: string, message: string} | null} stale
 * @property {Record<string, any>} entry
 */

const PAGE = 50;

/**
 * Draws lists of entries that keep their length and their open cards from one drawing to the next.
 * @param {Host} host
 */
export function entryLists(host) {
  /** @type {Set<string>} */
  const opened = new Set();
  /** @type {Map<string, {shown?: boolean}>} */
  const guards = new Map();
  let shown = PAGE;

  /**
   * @param {ShownEntry[]} entries
   * @returns {HTMLElement}
   */
  return function entryList(entries) {
    function showMore() {
      shown += PAGE;
      list.replaceWith(entryList(entries));
    }
    const cards = entries.slice(0, shown).map((entry) => entryCard(host, entry, opened, guards));
    const list = h("div", { class: "lw-stack" }, cards, entries.length > shown && button("Show more", showMore));
    return list;
  };
}

/** @param {ShownEntry} entry */
const addressOf = ({ book, uid }) => path`/books/${book}/entries/${uid}`;

/** @param {ShownEntry} entry */
const keywordsOf = ({ entry }) => [entry.key ?? []].flat().map(String);

/**
 * @param {Host} host
 * @param {ShownEntry} entry
 * @param {Set<string>} opened
 * @param {Map<string, {shown?: boolean}>} guards
 */
function entryCard(host, entry, opened, guards) {
  const { start, end, title, stale } = entry;
  const address = addressOf(entry);
  const body = () => [
    prose(entry.entry.content),
    keywordsOf(entry).length > 0 && note(`Keywords: ${keywordsOf(entry).join(", ")}`),
    h("div", { class: "lw-row" }, entryActions(host, entry)),
  ];
  const guard = guards.get(address) ?? {};
  guards.set(address, guard);
  const card = h(
    "details",
    {
      class: "lw-card lw-entry",
      open: opened.has(address),
      ontoggle: () => opened[card.open ? "add" : "delete"](address),
    },
    h(
      "summary",
      { "data-key": address },
      h("strong", { dir: "auto" }, title || `Entry ${entry.uid}`),
      stale && pill("Stale", "warning"),
      entry.excerpt && pill("Excerpt"),
      entry.locked && pill("Locked"),
      !entry.in_use && !entry.deleted && pill("Off"),
      h(
        "span",
        { class: "lw-muted" },
        joinWithDots(sentenceCase(entry.kind), start !== null && end !== null && messageRange({ start, end })),
      ),
    ),
    h(
      "div",
      { class: "lw-stack" },
      stale && problem(stale, "warning"),
      entry.kind === "private" ? behindSpoilerGuard("This entry holds a secret.", body, guard) : body(),
    ),
  );
  return card;
}

/**
 * @param {Host} host
 * @param {ShownEntry} entry
 */
function entryActions(host, entry) {
  const { client } = host;
  const { book, uid, chat, locked, stale } = entry;
  const address = addressOf(entry);
  /** @type {(label: string, work: () => Promise<unknown>, style?: string) => HTMLElement} */
  const change = (label, work, style) =>
    action(host, label, () => work().then(host.changed), { class: style, "data-key": `${address} ${label}` });

  async function remove() {
    const message = `“${entry.title}” leaves the book. You can restore it from the book's deleted entries.`;
    if (await confirmDialog({ title: "Delete this entry?", message, confirm: "Delete", danger: true }))
      await client.delete(address);
  }

  const history = button("History", () => openEntryHistory(host, entry), { "data-key": `${address} History` });
  if (entry.deleted) return [history];
  return [
    chat &&
      !locked &&
      isWritten(entry) &&
      change(
        "Regenerate",
        () => startJob(host, "Regenerate", { kind: "regeneration", chat, params: { book, uid } }),
        stale ? "lw-primary" : "",
      ),
    stale && change("Keep as it is", () => client.post(`${address}/confirm`)),
    button("Edit", () => openEditor(host, entry), { "data-key": `${address} Edit` }),
    history,
    change(locked ? "Unlock" : "Lock", () => client.patch(address, { locked: !locked })),
    change("Delete", remove, "lw-danger"),
  ];
}

/**
 * @param {Host} host
 * @param {ShownEntry} entry
 */
function openEditor(host, entry) {
  const form = draftForm({ title: entry.title, content: entry.entry.content ?? "", keywords: keywordsOf(entry) });
  /** @returns {Record<string, unknown>} */
  function fields() {
    const { title: comment, content, keywords: key } = form.read();
    return { comment, content, key };
  }
  const atFirst = fields();
  async function save() {
    const changes = Object.entries(fields()).filter(
      ([name, value]) => JSON.stringify(value) !== JSON.stringify(atFirst[name]),
    );
    if (changes.length && !(await saveOver(host, entry, Object.fromEntries(changes)))) return;
    dialog.close();
    host.changed();
  }
  const dialog = openDialog({
    title: "Edit the entry",
    wide: true,
    body: form.element,
    actions: action(host, "Save", save, { class: "lw-primary" }),
    unsaved: form.edited,
  });
}

/**
 * @param {Host} host
 * @param {ShownEntry} entry The version that the user has seen.
 * @param {object} changes
 * @returns {Promise<boolean>} False if there is a newer version, and the user would rather not save over it.
 */
async function saveOver(host, entry, changes) {
  try {
    await host.client.patch(addressOf(entry), { entry: changes, base_revision: entry.revision });
    return true;
  } catch (error) {
    if (!(error instanceof ApiError && error.code === "entry_changed")) throw error;
  }
  /** @type {ShownEntry} */
  const newer = await host.client.get(addressOf(entry));
  const message = stack(
    note("Saving replaces only the fields that you edited, and History keeps this version:"),
    pairs({ title: newer.title, content: newer.entry.content, keywords: keywordsOf(newer).join(", ") }),
  );
  const question = { title: "The entry changed while you edited", message, confirm: "Save anyway" };
  return (await confirmDialog(question)) && saveOver(host, newer, changes);
}

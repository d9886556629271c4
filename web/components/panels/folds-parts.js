/** What an inline summary looks like and what can be done with it, in the chat and in the panel alike. */

import { path } from "../client.js";
import { confirmDialog } from "../dialog.js";
import { action, button, h } from "../dom.js";
import { count, formatTime, messageRange } from "../format.js";
import { live } from "../live.js";
import { formDialog, note, pill, prose } from "./kit/blocks.js";
import { longText } from "./kit/fields.js";
import { startJob } from "./kit/jobs.js";
import { disclosure } from "./kit/lazy.js";
import { chatView } from "./kit/options.js";

/**
 * @import {Range} from "../client.js"
 * @import {Child} from "../dom.js"
 * @import {Host} from "../host.js"
 *
 * @typedef {object} FoldFields
 * @property {string} id
 * @property {string} text
 * @property {number} tokens
 * @property {number} tokens_before
 * @property {string | null} parent
 * @property {boolean} in_use
 * @property {string | null} trouble
 * @property {number[]} changed
 * @property {number[]} uncovered
 * @typedef {Range & FoldFields} Fold
 *
 * @typedef {object} Original
 * @property {string} name
 * @property {string} text
 * @property {boolean} hidden
 * @property {Original[]} originals
 */

const SUMMARY = [longText("text", "Summary", { props: { dir: "auto" } })];

/** @param {{tokens: number, tokens_before: number}} summary */
export const tokenLine = ({ tokens, tokens_before }) =>
  `${count(tokens, "token")} in place of ${tokens_before.toLocaleString()}`;

/** @param {Fold} fold */
export const stalePill = ({ trouble, uncovered }) =>
  trouble && pill(uncovered.length ? "Not in use" : "Out of date", "warning");

/**
 * @param {Host} host
 * @param {string} chat
 * @param {Range} range
 * @returns {Promise<boolean>} False if the user thought better of it.
 */
export async function summarise(host, chat, { start, end }) {
  const { review } = (await chatView(host, chat)).settings.folds;
  const request = { kind: "inline_summary", chat, params: { start, end }, review };
  return startJob(host, `Summarise ${messageRange({ start, end })}`, request);
}

/**
 * @param {Host} host
 * @param {string} chat
 * @param {Range} range
 * @param {() => void} [saved]
 */
export function writeSummary(host, chat, { start, end }, saved) {
  formDialog(host, {
    title: `Summary of ${messageRange({ start, end })}`,
    fields: SUMMARY,
    values: {},
    async submit({ text }) {
      await host.flush?.();
      await host.client.post(path`/chats/${chat}/folds`, { start, end, text });
      saved?.();
      host.changed();
    },
  });
}

/**
 * @param {Host} host
 * @param {string} chat
 * @param {Fold} fold
 * @returns {Child}
 */
export function foldActions(host, chat, fold) {
  const { client } = host;
  const address = path`/chats/${chat}/folds/${fold.id}`;
  /** @param {object} patch */
  const change = (patch) => client.patch(address, patch).then(() => host.changed());

  function edit() {
    formDialog(host, {
      title: `Summary of ${messageRange(fold)}`,
      fields: SUMMARY,
      values: { text: fold.text },
      below: () => disclosure("Earlier versions", () => live(null, () => earlierVersions(host, address))),
      submit: change,
    });
  }

  async function again() {
    await host.flush?.();
    await summarise(host, chat, await client.get(address));
  }

  async function restore() {
    const message = "The summary is deleted, and the prompt gets back what it stood in for.";
    if (!(await confirmDialog({ title: `Restore ${messageRange(fold)}?`, message, confirm: "Restore" }))) return;
    await client.delete(address);
    host.changed();
  }

  /** @param {string} name */
  const keyed = (name) => ({ "data-key": `${fold.id}:${name}` });
  const keep = { ...keyed("keep"), title: "The summary is right for its messages as they are now." };
  return [
    button("Edit", edit, keyed("edit")),
    action(host, "Re-summarise", again, keyed("again")),
    fold.trouble && action(host, "Keep as it is", () => change({ confirm: true }), keep),
    action(host, "Restore", restore, keyed("restore")),
  ];
}

/**
 * Lists original messages. One that is itself a summary lists its own originals.
 * @param {Original[]} originals
 * @returns {HTMLElement}
 */
export function originalsView(originals) {
  const items = originals.map(({ name, text, hidden, originals: inner }) =>
    h(
      "li",
      { class: "lw-stack lw-item" },
      h("div", { class: "lw-row" }, h("strong", null, name), hidden && pill("Hidden")),
      prose(text),
      inner.length > 0 && disclosure(count(inner.length, "original message"), () => originalsView(inner)),
    ),
  );
  return h("ol", { class: "lw-list lw-stack lw-originals" }, items);
}

/** @type {(host: Host, address: string) => Promise<Child>} */
async function earlierVersions({ client }, address) {
  const [, ...earlier] = await client.all(`${address}/history`);
  const cards = earlier.map(({ text, job_id, created_at }) =>
    h("div", { class: "lw-card" }, note(`${formatTime(created_at)}, ${job_id ? "by a job" : "by you"}`), prose(text)),
  );
  return cards.length ? cards : note("There are none.");
}

/** An entry's revisions: compare any two, and bring one back. */

import { path } from "./client.js";
import { openDialog } from "./dialog.js";
import { diffView, fieldChanges } from "./diff.js";
import { action, field, h, select } from "./dom.js";
import { formatTime, joinWithDots, sentenceCase } from "./format.js";
import { changesOf, live } from "./live.js";
import { behindSpoilerGuard } from "./living/spoilers.js";

/**
 * @import {Host} from "./host.js"
 * @typedef {{revision: number, action: string, job_id: string | null, created_at: string, entry: any}} Revision
 */

/**
 * @param {Host} host
 * @param {{book: string, uid: number}} entry
 */
export function openEntryHistory(host, { book, uid }) {
  const address = path`/books/${book}/entries/${uid}`;
  const body = live(null, async () => {
    /** @type {Revision[]} */
    const revisions = await host.client.all(`${address}/revisions`);
    const view = () => historyView(host, address, revisions, () => dialog.close(true));
    const holdsSecrets = revisions.some(({ action, entry }) => action === "redacted" || entry?.lorewright?.private);
    return holdsSecrets ? behindSpoilerGuard("This entry's history holds secrets.", view) : view();
  });
  const dialog = openDialog({ title: "Entry history", wide: true, body });
  return dialog;
}

/**
 * @param {Host} host
 * @param {string} address
 * @param {Revision[]} revisions Newest first.
 * @param {() => void} done
 */
function historyView(host, address, revisions, done) {
  const [latest, previous] = revisions;
  const title = h("h3", { dir: "auto" }, revisions.find(({ entry }) => entry)?.entry.comment);
  if (!previous) {
    const note = h("p", { class: "lw-muted" }, `This is its only version, from ${formatTime(latest.created_at)}.`);
    return [title, note, h("div", { class: "lw-card lw-text", dir: "auto" }, latest.entry?.content)];
  }
  const choices = revisions.map((revision, index) => [revision.revision, label(revision, index, revisions)]);
  const from = select(choices, { value: previous.revision });
  const to = select(choices, { value: latest.revision });

  async function restore() {
    await host.client.post(`${address}/restore`, { revision: Number(from.value) });
    done();
    host.notify("Restored. The version that it replaced is in the history.", "success");
    host.changed();
  }

  const restoreButton = action(host, "Restore this version", restore, { class: "lw-primary" });
  const pickers = h("div", { class: "lw-diff" }, field("Version", from), field("Compared with", to));
  const comparison = live(changesOf(pickers), async () => {
    restoreButton.disabled = from.selectedIndex === 0;
    const { content, fields } = await host.client.get(`${address}/diff`, { from: from.value, to: to.value });
    const bothExist = [from, to].every((picker) => revisions[picker.selectedIndex].entry);
    /** @param {HTMLSelectElement} picker */
    const caption = (picker) => `Version ${revisions.length - picker.selectedIndex}`;
    return [diffView(content, [caption(from), caption(to)]), bothExist && fieldChanges(fields)];
  });
  return [title, pickers, comparison, h("div", null, restoreButton)];
}

/**
 * @param {Revision} revision
 * @param {number} index
 * @param {Revision[]} revisions
 */
function label({ action, job_id, created_at }, index, revisions) {
  const what = action === "redacted" ? "Secrets removed" : `${sentenceCase(action)} by ${job_id ? "a job" : "you"}`;
  return joinWithDots(`${revisions.length - index}${index ? "" : " (current)"}`, what, formatTime(created_at));
}

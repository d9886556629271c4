/** Reviewing one draft: edit it, see what it would change, then approve, regenerate or reject it. */

import { path } from "../client.js";
import { confirmDialog, openDialog } from "../dialog.js";
import { diffView, fieldChanges } from "../diff.js";
import { action, h, problem } from "../dom.js";
import { emitter } from "../host.js";
import { jobTitle } from "../jobs/job.js";
import { live } from "../live.js";
import { draftForm } from "./form.js";

/**
 * @import {Host} from "../host.js"
 * @import {Job} from "../jobs/job.js"
 * @typedef {"approve" | "reject" | "regenerate"} Decision
 * @typedef {Record<"targets" | "sources", {uid: number, title: string, entry: any}[]>} DraftEntries
 */

const TYPING_PAUSE = 400;

/**
 * @param {Host} host
 * @param {Job} job A job that needs review.
 * @returns {import("../dialog.js").Dialog} It closes with the decision, if one was made.
 */
export function openReview(host, job) {
  /** @type {Promise<DraftEntries> | undefined} */
  let related;
  function entries() {
    related ??= host.client.get(path`/jobs/${job.id}/draft-entries`).catch((error) => {
      related = undefined;
      throw error;
    });
    return related;
  }
  const outdated = emitter();
  const form = draftForm(job.draft ?? {}, ({ uids }, place) => {
    const again = () => send({ decision: "regenerate", part: place(), draft: form.read() });
    const title = "Ask the model again for this one. Your edits to the others are kept.";
    return [uids && sourcesView(entries, uids), h("div", null, action(host, "Regenerate this one", again, { title }))];
  });
  let typing = 0;
  form.element.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(outdated.emit, TYPING_PAUSE);
  });

  /** @param {{decision: Decision, draft?: object | null, part?: number}} review */
  async function send(review) {
    try {
      await host.client.post(path`/jobs/${job.id}/review`, review);
      dialog.close(review.decision);
    } catch (error) {
      related = undefined; // after a conflict, compare with what the entry says now
      outdated.emit();
      throw error;
    } finally {
      host.changed();
    }
  }

  /** @param {Decision} decision */
  async function discard(decision) {
    const question = { title: "Discard your changes?", message: "This draft is thrown away.", confirm: "Discard" };
    if (!form.edited() || (await confirmDialog({ ...question, danger: true }))) await send({ decision });
  }

  const approve = () => send({ decision: "approve", draft: form.edited() ? form.read() : null });
  const changes = live({ onChange: outdated.subscribe }, () => changesView(host, entries, form.read()));
  const dialog = openDialog({
    title: `Review: ${jobTitle(job)}`,
    wide: true,
    unsaved: form.edited,
    body: [job.error && problem(job.error, "warning"), form.element, changes],
    actions: [
      action(host, "Reject", () => discard("reject"), { class: "lw-danger" }),
      action(host, "Regenerate", () => discard("regenerate"), { title: "Ask the model for another draft." }),
      action(host, "Approve", approve, { class: "lw-primary" }),
    ],
  });
  return dialog;
}

/**
 * The draft beside the entry that it would replace. Nothing, if it makes new entries.
 * @param {Host} host
 * @param {() => Promise<DraftEntries>} entries
 * @param {Record<string, any>} draft
 */
async function changesView({ client }, entries, { content, keywords }) {
  const [target] = typeof content === "string" ? (await entries()).targets : [];
  if (!target) return null;
  const { pieces } = await client.post("/compare", { before: target.entry.content ?? "", after: content });
  const key = { before: target.entry.key, after: keywords };
  return [
    h("h3", null, `Changes to “${target.title}”`),
    diffView(pieces, ["Now", "After approval"]),
    keywords && String(key.before) !== String(key.after) && fieldChanges({ key }),
  ];
}

/**
 * @param {() => Promise<DraftEntries>} entries
 * @param {number[]} uids
 */
function sourcesView(entries, uids) {
  return live(null, async () => {
    const own = (await entries()).sources.filter(({ uid }) => uids.includes(uid));
    const folds = own.map(({ title, entry }) =>
      h("details", null, h("summary", null, title), h("p", { class: "lw-text", dir: "auto" }, entry.content)),
    );
    return h("div", { class: "lw-muted" }, "Made from:", folds);
  });
}

/** Reviewing one draft: edit it, see what it would change, then approve, regenerate or reject it. */

import { path } from "../client.js";
import { confirmDialog, openDialog } from "../dialog.js";
import { diffView } from "../diff.js";
import { action, h, live, problem } from "../dom.js";
import { emitter } from "../host.js";
import { jobTitle } from "../jobs/job.js";
import { draftForm } from "./form.js";

/**
 * @import {Host} from "../host.js"
 * @import {Job} from "../jobs/job.js"
 * @typedef {"approve" | "reject" | "regenerate"} Decision
 */

const TYPING_PAUSE = 400;

/**
 * @param {Host} host
 * @param {Job} job A job that needs review.
 * @returns {import("../dialog.js").Dialog} It closes with the decision, if one was made.
 */
export function openReview(host, job) {
  const form = draftForm(job.draft ?? {}, (place) =>
    action(host, "Regenerate this one", () => send({ decision: "regenerate", part: place(), draft: form.read() }), {
      title: "Ask the model again for this one. Your edits to the others are kept.",
    }),
  );

  /** @param {{decision: Decision, draft?: object | null, part?: number}} review */
  async function send(review) {
    await host.client.post(path`/jobs/${job.id}/review`, review);
    dialog.close(review.decision);
    host.changed();
  }

  /** @param {Decision} decision */
  async function discard(decision) {
    const question = { title: "Discard your changes?", message: "This draft is thrown away.", confirm: "Discard" };
    if (!form.edited() || (await confirmDialog({ ...question, danger: true }))) await send({ decision });
  }

  const approve = () => send({ decision: "approve", draft: form.edited() ? form.read() : null });
  const dialog = openDialog({
    title: `Review: ${jobTitle(job)}`,
    wide: true,
    unsaved: form.edited,
    body: [job.error && problem(job.error, "warning"), form.element, changesView(host, job, form)],
    actions: [
      action(host, "Reject", () => discard("reject"), { class: "lw-danger" }),
      action(host, "Regenerate", () => discard("regenerate"), { title: "Ask the model for another draft." }),
      action(host, "Approve", approve, { class: "lw-primary" }),
    ],
  });
  return dialog;
}

/**
 * The draft as it is being edited, beside the entry that it would replace. Nothing, if it makes a new entry.
 * @param {Host} host
 * @param {Job} job
 * @param {ReturnType<typeof draftForm>} form
 */
function changesView({ client }, job, form) {
  const edits = emitter();
  let timer = 0;
  form.element.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(edits.emit, TYPING_PAUSE);
  });
  /** @type {any[] | undefined} */
  let targets;
  return live({ onChange: edits.subscribe }, async () => {
    const { content: after } = form.read();
    if (typeof after !== "string") return null;
    targets ??= await client.all(path`/jobs/${job.id}/targets`);
    if (targets.length === 0) return null;
    const [{ title, entry }] = targets;
    const { pieces } = await client.post("/compare", { before: entry.content ?? "", after });
    return [h("h3", null, `Changes to “${title}”`), diffView(pieces, ["Now", "After approval"])];
  });
}

/** What the user can do to a job, and when. */

import { catalog } from "../catalog.js";
import { ApiError, path } from "../client.js";
import { confirmDialog, openDialog } from "../dialog.js";
import { action, field, h, problem } from "../dom.js";
import { CONFIRM_PARTICIPANTS } from "../panels/cast/cast-questions.js";
import { openReview } from "../review/dialog.js";
import { openReviewQueue } from "../review/queue.js";
import { hasState, isInProgress, isStopped, isUnfinished, jobTitle } from "./job.js";

/**
 * @import {Host} from "../host.js"
 * @import {Job} from "./job.js"
 *
 * @typedef {object} JobAction
 * @property {string} label
 * @property {string} [title]
 * @property {string} [style]
 * @property {(job: Job) => unknown} offered
 * @property {(host: Host, job: Job) => Promise<unknown>} run
 */

/** @param {Job} job */
const hasParts = (job) => job.progress.total > 1;

/** @type {JobAction} */
export const RETRY = {
  label: "Retry",
  title: "Go on from where it stopped. Nothing already answered is paid for again.",
  style: "lw-primary",
  offered: isStopped,
  run: (host, job) => host.client.post(path`/jobs/${job.id}/retry`),
};

/** @type {JobAction} */
export const CANCEL = {
  label: "Cancel",
  offered: isUnfinished,
  run: (host, job) => host.client.post(path`/jobs/${job.id}/cancel`),
};

/** @type {JobAction} */
export const DISMISS = {
  label: "Dismiss",
  title: "Remove it from the list. What it saved stays.",
  style: "lw-quiet",
  offered: (job) => job.finished_at && !hasState(job, "queued", "running", "needs_review"),
  run: (host, job) => host.client.delete(path`/jobs/${job.id}`),
};

/** @type {JobAction} */
export const UNDO = {
  label: "Undo",
  style: "lw-quiet",
  offered: (job) =>
    job.progress.done > 0 && !job.undone_at && !isInProgress(job) && catalog().kinds[job.kind]?.undoable !== false,
  run: undoJob,
};

/** @type {JobAction[]} */
export const JOB_ACTIONS = [
  {
    label: "Review",
    style: "lw-primary",
    offered: (job) => hasState(job, "needs_review"),
    run: async (host, job) => (job.draft ? openReview(host, job) : openReviewQueue(host, { chat: job.chat })),
  },
  CONFIRM_PARTICIPANTS,
  RETRY,
  {
    ...RETRY,
    label: "Retry All",
    title: "Run the work that follows it again. What is saved stays.",
    offered: (job) => job.state === "completed" && hasState(job, "failed", "blocked"),
  },
  {
    label: "Retry Memory",
    title: "Retry without the Side Prompts that follow a memory.",
    offered: (job) => isStopped(job) && ["memory", "catchup"].includes(job.kind),
    run: (host, job) => host.client.post(path`/jobs/${job.id}/retry`, { scope: "memory" }),
  },
  {
    label: "Correct reply",
    title: "Fix the model's reply yourself, with no further call.",
    offered: (job) => job.state === "failed" && job.usage.calls > job.progress.done,
    run: async (host, job) => correctReply(host, await firstStoppedPart(host, job)),
  },
  {
    label: "Skip",
    title: "Give up the part that stopped, and go on with the rest.",
    offered: (job) => ["failed", "blocked"].includes(job.state) && (job.parent_id || hasParts(job)),
    run: async (host, job) => host.client.post(path`/jobs/${(await firstStoppedPart(host, job)).id}/skip`),
  },
  CANCEL,
  UNDO,
  DISMISS,
];

/**
 * The earliest stopped part of a job, or the job itself if it has none.
 * @param {Host} host
 * @param {Job} job
 * @returns {Promise<Job>}
 */
async function firstStoppedPart(host, job) {
  const stopped = await host.client.all("/jobs", { parent: job.id, state: job.state });
  // The second half of a chunk that was split is newer than the chunks after it.
  return stopped.reverse().sort((one, other) => (one.params.start ?? 0) - (other.params.start ?? 0))[0] ?? job;
}

/**
 * Undoes a job after the user confirms. It asks again before taking back an entry that was edited since.
 * @param {Host} host
 * @param {Job} job
 */
async function undoJob(host, job) {
  const message = `Everything that “${jobTitle(job)}” saved is taken back. Each entry keeps its history.`;
  if (!(await confirmDialog({ title: "Undo this job?", message, confirm: "Undo" }))) return;
  try {
    await host.client.post(path`/jobs/${job.id}/undo`);
  } catch (error) {
    if (!(error instanceof ApiError && error.code === "undo_conflict")) throw error;
    const message = `${error.message} If you undo anyway, the later text stays in the entry's history.`;
    if (!(await confirmDialog({ title: "Undo anyway?", message, confirm: "Undo anyway", danger: true }))) return;
    await host.client.post(path`/jobs/${job.id}/undo`, undefined, { query: { force: true } });
  }
}

/**
 * @param {Host} host
 * @param {Job} job
 */
async function correctReply(host, job) {
  const calls = await host.client.all(path`/jobs/${job.id}/calls`);
  const reply = h("textarea", { rows: 14, value: calls.findLast((call) => call.reply)?.reply ?? "", autofocus: true });
  const original = reply.value;
  async function save() {
    await host.client.post(path`/jobs/${job.id}/correct`, { reply: reply.value });
    dialog.close();
    host.changed();
  }
  const dialog = openDialog({
    title: `Correct the reply: ${jobTitle(job)}`,
    wide: true,
    body: [problem(job.error), field("Reply", reply, "Your text is read as if the model had written it.")],
    actions: action(host, "Use this reply", save, { class: "lw-primary" }),
    unsaved: () => reply.value !== original,
  });
}

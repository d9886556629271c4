/** What the user can do to a job, and when. */

import { catalog } from "../catalog.js";
import { ApiError, path } from "../client.js";
import { confirmDialog, openDialog } from "../dialog.js";
import { action, field, h, problem } from "../dom.js";
import { CONFIRM_PARTICIPANTS } from "../panels/cast/cast-questions.js";
import { startJob } from "../panels/kit/jobs.js";
import { OVERRIDES } from "../panels/kit/overrides.js";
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
 * @property {(host: Host, job: Job, profile?: string | null) => Promise<unknown>} run
 */

/** @param {Job} job */
const hasParts = (job) => job.progress.total > 1;

/** @type {JobAction} */
export const RETRY = {
  label: "Retry",
  title: "Go on from where it stopped. Nothing already answered is paid for again.",
  style: "lw-primary",
  offered: isStopped,
  run: (host, job, profile) => host.client.post(path`/jobs/${job.id}/retry`, { profile }),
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
  title: "Remove it from the list. What it saved stays, and it can still be undone under “Cleared”.",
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
  ...Object.entries(OVERRIDES).map(([code, override]) => resubmission(code, override)),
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
    run: (host, job, profile) => host.client.post(path`/jobs/${job.id}/retry`, { scope: "memory", profile }),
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
    offered: (job) =>
      (["failed", "blocked"].includes(job.state) || job.error?.code === "rejected") && (job.parent_id || hasParts(job)),
    run: async (host, job, profile) =>
      host.client.post(path`/jobs/${(await firstStoppedPart(host, job)).id}/skip`, { profile }),
  },
  CANCEL,
  UNDO,
  DISMISS,
];

/**
 * The button that replaces a blocked job with one that is allowed to go ahead.
 * @param {string} code
 * @param {import("../panels/kit/overrides.js").Override} override
 * @returns {JobAction}
 */
function resubmission(code, { label, params }) {
  return {
    label,
    offered: (job) => job.state === "blocked" && job.error?.code === code && !job.parent_id && !hasParts(job),
    async run(host, job) {
      const { kind, chat, profile, review } = job;
      if (!(await startJob(host, label, { kind, chat, profile, review, params: { ...job.params, ...params } }))) return;
      await CANCEL.run(host, job);
      await DISMISS.run(host, job);
    },
  };
}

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
  /** @type {{summaries: {book: string, uid: number, title: string}[]}} */
  const { summaries } = await host.client.get(path`/jobs/${job.id}/undo`);
  const alsoSummaries = h("input", { type: "checkbox" });
  const message = h(
    "div",
    { class: "lw-stack" },
    h("p", null, `Everything that “${jobTitle(job)}” saved is taken back. Each entry keeps its history.`),
    summaries.length > 0 && [
      h("p", null, "These summaries were made from it. Unless you delete them, they stay in use, marked as stale:"),
      h(
        "ul",
        null,
        summaries.map(({ title }) => h("li", null, title)),
      ),
      field("Delete these summaries too", alsoSummaries),
    ],
  );
  if (!(await confirmDialog({ title: "Undo this job?", message, confirm: "Undo" }))) return;
  try {
    await host.client.post(path`/jobs/${job.id}/undo`);
  } catch (error) {
    if (!(error instanceof ApiError && error.code === "undo_conflict")) throw error;
    const message = `${error.message} If you undo anyway, the later text stays in the entry's history.`;
    if (!(await confirmDialog({ title: "Undo anyway?", message, confirm: "Undo anyway", danger: true }))) return;
    await host.client.post(path`/jobs/${job.id}/undo`, undefined, { query: { force: true } });
  }
  for (const { book, uid } of alsoSummaries.checked ? summaries : [])
    await host.client.delete(path`/books/${book}/entries/${uid}`);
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

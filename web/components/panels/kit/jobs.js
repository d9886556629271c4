/** Starting work that costs money: the service checks it first, and anything beyond one plain call is confirmed. */

import { path } from "../../client.js";
import { confirmDialog } from "../../dialog.js";
import { h, problem } from "../../dom.js";
import { estimateText } from "../../format.js";
import { jobFeed } from "../../jobs/feed.js";
import { isInProgress } from "../../jobs/job.js";
import { answeredParams, isUnasked } from "../cast/cast-questions.js";
import { actionForm, stack, warningBoxes } from "./blocks.js";
import { choice } from "./fields.js";
import { optionsAt } from "./options.js";
import { OVERRIDES } from "./overrides.js";

/** @import {Child} from "../../dom.js" */
/** @import {Job} from "../../jobs/job.js" */
/** @import {Host} from "../../host.js" */
/** @import {Fields, Values} from "./form.js" */

/** @typedef {{kind: string, chat: string, params: Values, profile?: string | null, review?: boolean}} JobRequest */

/**
 * @param {Host} host
 * @param {string} title
 * @param {JobRequest} request
 * @param {{explain?: Child}} [options] With something to explain, even one call is confirmed.
 * @returns {Promise<boolean>} False if the user thought better of it.
 */
export async function startJob(host, title, request, options) {
  const job = await submitChecked(host, title, request, options);
  if (job) host.notify("Started. You can follow it under Jobs.");
  return Boolean(job);
}

/**
 * Starts a job and waits for its result. There is none if the user declines or cancels it.
 * @type {(host: Host, title: string, request: JobRequest) => Promise<Values | null>}
 */
export async function resultOf(host, title, request) {
  const started = await submitChecked(host, title, request);
  const job = started && (await waitUntilSettled(host, started));
  if (job?.error && job.state !== "canceled") throw job.error;
  return job?.result ?? null;
}

/**
 * How every job is submitted. Call it directly only where the cost is already on show, or a script is running.
 * @param {Host} host
 * @param {JobRequest} request
 * @param {(answered: JobRequest) => Promise<boolean>} [approve] The last word, after the job's own questions.
 * @returns {Promise<Job | null>} Null if the user thought better of it.
 */
export async function submitJob(host, request, approve) {
  const params = await answeredParams(host, request);
  const answered = params && { ...request, params };
  if (!answered || (approve && !(await approve(answered)))) return null;
  const job = await host.client.post("/jobs", answered);
  host.changed();
  return job;
}

/** @type {(host: Host, title: string, request: JobRequest, options?: {explain?: Child}) => Promise<Job | null>} */
async function submitChecked(host, title, request, { explain } = {}) {
  await host.flush?.();
  /** @type {JobRequest | undefined} */
  let overridden;
  const job = await submitJob(host, request, async (answered) => {
    const { problems, estimate, ...report } = await host.client.post("/preflight", answered);
    const warnings = report.warnings.filter(isUnasked);
    if (problems.length) {
      overridden = await withOverride(title, answered, problems[0]);
      return false;
    }
    if (!explain && estimate.calls <= 1 && !warnings.length) return true;
    const message = stack(explain, h("p", null, estimateText(estimate)), warningBoxes(warnings));
    return confirmDialog({ title: `${title}?`, message, confirm: "Start" });
  });
  if (overridden) return submitChecked(host, title, overridden, { explain });
  if (job?.error) throw job.error;
  return job;
}

/**
 * Offers to go ahead in spite of a problem. A problem that cannot be overridden is thrown.
 * @type {(title: string, request: JobRequest, found: import("../../client.js").Problem) => Promise<JobRequest | undefined>}
 */
async function withOverride(title, request, found) {
  const override = OVERRIDES[found.code];
  if (!override || Object.keys(override.params).every((name) => request.params[name])) throw found;
  const agreed = await confirmDialog({
    title: `${title}?`,
    message: problem(found, "warning"),
    confirm: override.label,
  });
  return agreed ? { ...request, params: { ...request.params, ...override.params } } : undefined;
}

/** @type {(host: Host, job: Job) => Promise<Job>} */
function waitUntilSettled(host, { id }) {
  /** @type {() => void} */
  let stop;
  return new Promise((resolve, reject) => {
    const look = () => host.client.get(path`/jobs/${id}`).then((job) => isInProgress(job) || resolve(job), reject);
    stop = jobFeed(host).onChange(look);
    look();
  }).finally(() => stop());
}

/**
 * A form whose values are a job's parameters, and perhaps its profile.
 * @param {Host} host
 * @param {{label: string, kind: string, chat: string, fields: () => Promise<Fields>}} spec
 */
export function jobForm(host, { label, kind, chat, fields }) {
  /** @param {Values} values */
  const run = ({ profile, ...params }) => startJob(host, label, { kind, chat, params, profile }).then(() => null);
  return actionForm(host, { label, fields, run });
}

/** @param {Host} host */
export async function profileField(host) {
  const profiles = await optionsAt(host, "/profiles", [null, "The default profile"]);
  return choice("profile", "Profile", profiles, { advanced: true });
}

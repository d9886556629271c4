/** Starting work that costs money: the service checks it first, and anything beyond one plain call is confirmed. */

import { confirmDialog } from "../../dialog.js";
import { h } from "../../dom.js";
import { count } from "../../format.js";
import { answeredParams, isUnasked } from "../cast-questions.js";
import { actionForm, cautions, stack } from "./blocks.js";
import { choice } from "./fields.js";
import { optionsAt } from "./options.js";

/** @import {Host} from "../../host.js" */
/** @import {Fields, Values} from "./form.js" */

/** @typedef {{kind: string, chat: string, params: Values, profile?: string | null, review?: boolean}} JobRequest */

/**
 * @param {Host} host
 * @param {string} title
 * @param {JobRequest} request
 * @returns {Promise<boolean>} False if the user thought better of it.
 */
export async function startJob(host, title, request) {
  await host.flush?.();
  const params = await answeredParams(host, request);
  if (!params) return false;
  const { problems, estimate, ...report } = await host.client.post("/preflight", { ...request, params });
  const warnings = report.warnings.filter(isUnasked);
  if (problems.length) throw problems[0];
  if (estimate.calls > 1 || warnings.length) {
    const cost = `About ${count(estimate.calls, "model call")} and ${count(estimate.prompt_tokens, "prompt token")}.`;
    const message = stack(h("p", null, cost), cautions(warnings));
    if (!(await confirmDialog({ title: `${title}?`, message, confirm: "Start" }))) return false;
  }
  const job = await host.client.post("/jobs", { ...request, params });
  host.changed();
  if (job.error) throw job.error;
  host.notify("Started. You can follow it under Jobs.");
  return true;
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

/** The Test button: the doctor's checks of Lorewright and of one profile. */

import { fill, h, problem } from "../../dom.js";
import { duration } from "../../format.js";
import { note, pill, row, stack } from "../kit/blocks.js";

/** @import {Host} from "../../host.js" */
/** @import {Values} from "../kit/form.js" */

/** @type {Record<string, [label: string, level?: string]>} */
const STATUSES = {
  ok: ["OK", "success"],
  warning: ["Note", "warning"],
  failed: ["Failed", "error"],
  skipped: ["Skipped"],
};
const SECONDS_FOR_THE_OTHER_CHECKS = 120;

/** @type {(host: Host, profile: Values, slot: HTMLElement) => Promise<void>} */
export async function testProfile(host, profile, slot) {
  fill(slot, note("Asking the model for one short memory…"));
  try {
    const timeout = Math.ceil(profile.timeout_seconds + SECONDS_FOR_THE_OTHER_CHECKS) * 1000;
    const report = await host.client.post("/doctor", { profiles: [profile.name] }, { timeout });
    fill(slot, findings(report, report.profiles[profile.name]));
  } catch (error) {
    fill(slot, problem(error));
  }
}

/** @type {(report: Values, trial: Values) => HTMLElement} */
function findings(report, trial) {
  /** @type {Values[]} */
  const checks = [...trial.checks, ...report.checks];
  /** @type {(status: string, level: "error" | "warning") => HTMLElement[]} */
  const boxes = (status, level) => checks.filter((one) => one.status === status).map((one) => problem(one, level));
  const works = `It works. The model answered in ${duration(trial.seconds)}.`;
  return stack(
    report.ok && problem({ message: works, hint: trial.memory.content }, "success"),
    boxes("failed", "error"),
    trial.reply && folded("What the model wrote", note(trial.reply)),
    boxes("warning", "warning"),
    folded("All checks", h("ul", { class: "lw-list lw-stack" }, checks.map(checkRow))),
  );
}

/** @param {Values} check */
function checkRow({ name, status, message }) {
  const title = name[0].toUpperCase() + name.slice(1).replace("_", " ");
  return h("li", null, row(h("strong", null, title), pill(...STATUSES[status])), note(message));
}

/** @type {(summary: string, content: HTMLElement) => HTMLElement} */
const folded = (summary, content) => h("details", { class: "lw-more" }, h("summary", null, summary), content);

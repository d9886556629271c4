/** How well a model extracts, scored on scenarios of our own. Nothing of the user's is read or written. */

import { h } from "../dom.js";
import { formatTime, joinWithDots } from "../format.js";
import { live } from "../live.js";
import { note, pairs, pill, row, section, warningBoxes } from "../panels/kit/blocks.js";
import { check } from "../panels/kit/fields.js";
import { jobForm, profileField } from "../panels/kit/jobs.js";
import { expander } from "../panels/kit/lazy.js";
import { tierLabel } from "./tiers.js";

/**
 * @import {Values} from "../panels/kit/form.js"
 * @import {Memory} from "./memory.js"
 */

/** @param {Memory} memory */
export function modelTestSection({ host, chat }) {
  const fields = async () => [
    { ...(await profileField(host)), advanced: false },
    check("split", "One call for each tier"),
  ];
  /** @type {{id: string, view: HTMLElement[]} | undefined} Drawn once, so that an opened tier stays open. */
  let shown;
  const latest = live(host, async () => {
    const [job] = (await host.client.get("/jobs", { kind: "model_test", state: "completed", limit: 1 })).items;
    if (job && job.id !== shown?.id) {
      shown = {
        id: job.id,
        view: [
          note(joinWithDots("Last test", job.profile, formatTime(job.finished_at))),
          ...modelTestResult(job.result),
        ],
      };
    }
    return job && shown?.view;
  });
  return section(
    "Model test",
    note("Try a model on a few short scenarios before you trust it with your story. Nothing is saved to memory."),
    jobForm(host, { label: "Test the model", kind: "model_test", chat, fields }),
    latest,
  );
}

/** @param {Values} result A `model_test` job's. */
function modelTestResult(result) {
  /** @param {Values} tier */
  const folded = (tier) => expander(tierLabel(tier.tier), () => tierResult(tier), score(tier));
  const advice = result.passed
    ? "This model will do."
    : "Try one call for each tier, turn off what failed, or use another model.";
  return [row(score(result), advice), h("div", null, result.tiers.map(folded))];
}

/** @param {Values} result */
const score = ({ passed, score }) =>
  pill(`${passed ? "Passed" : "Failed"}, ${Math.round(score * 100)}%`, passed ? "success" : "error");

/** @param {Values} tier */
function tierResult({ hint, found, missed, faults, items, raw }) {
  const lists = Object.entries({ found, missed, it_wrote: items }).filter(([, list]) => list.length);
  return h(
    "div",
    { class: "lw-stack" },
    note(hint),
    warningBoxes(faults),
    pairs(Object.fromEntries(lists.map(([name, list]) => [name, list.join("\n")]))),
    h("details", null, h("summary", null, "Raw reply"), h("pre", { class: "lw-raw", tabindex: 0 }, raw)),
  );
}

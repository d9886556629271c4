/** What a memory or a regeneration would cost, and the choices that change it. */

import { catalog } from "../../components/catalog.js";
import { openDialog } from "../../components/dialog.js";
import { action, button, field, fill, h, problem, select } from "../../components/dom.js";
import { count, priceClause } from "../../components/format.js";
import { isUnasked } from "../../components/panels/cast/cast-questions.js";
import { submitJob } from "../../components/panels/kit/jobs.js";
import { isGenerating } from "../tavern-api.js";

/**
 * @import {Session} from "./index.js"
 * @import {JobRequest} from "../../components/panels/kit/jobs.js"
 */

/**
 * A line that fills itself with the estimate, and with whatever stands in the job's way.
 * @param {Session} session
 * @param {JobRequest} request
 * @param {Promise<any>} [report] The request's check, if the caller has started it.
 */
export function estimateLine(session, request, report = preflight(session, request)) {
  const line = h("div", { class: "lw-estimate" }, h("span", { class: "lw-muted" }, "Estimating…"));
  report.then(
    ({ estimate, problems, warnings }) =>
      fill(
        line,
        estimate.calls > 0 &&
          h(
            "span",
            { class: "lw-muted" },
            `About ${count(estimate.prompt_tokens, "token")} to send${estimate.calls > 1 ? ` in ${estimate.calls} calls` : ""}${priceClause(estimate)}`,
          ),
        [...problems, ...warnings].filter(isUnasked).map((one) => problem(one, "warning")),
      ),
    (error) => fill(line, problem(error)),
  );
  return line;
}

/**
 * @param {Session} session
 * @param {JobRequest} request
 */
export async function preflight(session, request) {
  // Sending a half-written reply would change the chat, and so call for another estimate.
  if (!isGenerating()) await session.flush();
  return session.client.post("/preflight", request);
}

/**
 * Lets the user adjust a job and start it.
 * @param {Session} session
 * @param {string} title
 * @param {JobRequest} request
 * @param {{scene: boolean}} about Only a scene's memory has a style and previous memories.
 * @returns {Promise<boolean>} Whether it was started.
 */
export async function openJobOptions(session, title, request, about) {
  const [profiles, styles] = await Promise.all(
    ["/profiles", "/prompts/memory"].map((list) => session.client.all(list)),
  );
  const isNew = request.kind === "memory";
  const profile = choice(profiles.map(({ name }) => [name, name]));
  const style = choice(styles.map(({ key, name }) => [key, name]));
  const mostPrevious = catalog().bounds.settings?.previous_memories.max ?? 0;
  const previous = choice(Array.from({ length: mostPrevious + 1 }, (_, n) => [n, n]));
  const [hidden, overlap, review] = [checkbox(), checkbox(), checkbox()];
  review.checked = Boolean(session.state()?.settings.review_memories);

  const chosen = () => ({
    ...request,
    profile: profile.value || null,
    review: review.checked,
    params: {
      ...request.params,
      style: style.value || null,
      previous_memories: previous.value ? Number(previous.value) : null,
      include_hidden: hidden.checked,
      ...(overlap.checked && { allow_overlap: true }),
    },
  });
  const estimate = h("div", { role: "status" }, estimateLine(session, chosen()));

  async function start() {
    const obstacle = (await preflight(session, chosen())).problems.find(isUnasked);
    if (obstacle) throw obstacle;
    if (await submitJob(session, chosen())) dialog.close(true);
  }

  const dialog = openDialog({
    title,
    body: h(
      "div",
      { class: "lw-stack", onchange: () => fill(estimate, estimateLine(session, chosen())) },
      field("Profile", profile),
      about.scene && [field("Style", style), field("Previous memories as context", previous)],
      field("Also read hidden messages", hidden),
      isNew
        ? [field("Allow overlap with other memories", overlap), field("Review before saving", review)]
        : h("p", { class: "lw-muted" }, "The entry stays as it is until you approve the new text."),
      estimate,
    ),
    actions: [
      button("Cancel", () => dialog.close()),
      action(session, isNew ? "Create memory" : "Regenerate", start, { class: "lw-primary" }),
    ],
  });
  return Boolean(await dialog.closed);
}

/** @param {(string | number)[][]} options */
const choice = (options) => select([["", "As in the settings"], ...options]);

const checkbox = () => h("input", { type: "checkbox" });

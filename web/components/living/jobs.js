/** What the Jobs drawer says about the jobs of living memory. */

import { count, dotted } from "../format.js";

/** @import {Values} from "../panels/kit/form.js" */

export const KIND_NAMES = {
  extract: "Extraction",
  rolling_summary: "Summary",
  continuity: "Continuity check",
  index: "Indexing",
};

/** Their prompts and replies may hold what characters hide. */
export const MAY_SPOIL = ["extract", "canon", "rolling_summary"];

/** Done by themselves, these are routine. A notice every few replies would only be in the way. */
export const ROUTINE = ["extract", "rolling_summary", "canon", "index"];

/** @type {Record<string, (result: Values) => string>} */
export const OUTCOMES = {
  extract({ added, confirmed, replaced, merged, resolved, dropped }) {
    const counts = Object.entries({ added, confirmed, replaced, merged, resolved, dropped: dropped?.length });
    return dotted(...counts.map(([what, number]) => number > 0 && `${number.toLocaleString()} ${what}`));
  },
  rolling_summary: ({ folded }) => dotted(folded > 0 && `${count(folded, "message")} summarized`),
  canon: ({ written }) => dotted(written?.length > 0 && `written for ${written.join(", ")}`),
  continuity: ({ conflicts }) => dotted(conflicts.length > 0 && count(conflicts.length, "conflict")),
  model_test: ({ passed, score }) => `${passed ? "passed" : "failed"}, ${Math.round(score * 100)}%`,
};

/** What the Jobs drawer says about the jobs of living memory. */

import { count, joinWithDots } from "../format.js";

/** @import {Values} from "../panels/kit/form.js" */

/** @type {Record<string, (result: Values) => string>} */
export const OUTCOMES = {
  extract({ added, confirmed, replaced, merged, resolved, dropped }) {
    const counts = Object.entries({ added, confirmed, replaced, merged, resolved, dropped: dropped?.length });
    return joinWithDots(...counts.map(([what, number]) => number > 0 && `${number.toLocaleString()} ${what}`));
  },
  rolling_summary: ({ folded }) => joinWithDots(folded > 0 && `${count(folded, "message")} summarized`),
  canon: ({ written }) => joinWithDots(written?.length > 0 && `written for ${written.join(", ")}`),
  continuity: ({ conflicts }) => joinWithDots(conflicts.length > 0 && count(conflicts.length, "conflict")),
  model_test: ({ passed, score }) => `${passed ? "passed" : "failed"}, ${Math.round(score * 100)}%`,
};

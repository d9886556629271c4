/** The checks that hold a job back until the user says to go ahead, and the parameters that say so. */

/** @typedef {{label: string, params: Record<string, boolean>}} Override */

/** @type {Record<string, Override>} By the problem's code. */
export const OVERRIDES = {
  overlap: { label: "Allow the overlap", params: { allow_overlap: true } },
  nothing_visible: { label: "Read the hidden messages", params: { include_hidden: true } },
};

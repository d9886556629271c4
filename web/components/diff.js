/** Two texts side by side, with what was removed and added marked. The service finds the difference. */

import { h } from "./dom.js";
import { describeChanges } from "./entry-changes.js";

/** @typedef {{op: "same" | "removed" | "added", text: string}} Piece */

/**
 * @param {Piece[]} pieces From `POST /compare` or an entry's `diff`.
 * @param {[string, string]} [captions]
 */
export function diffView(pieces, [before, after] = ["Before", "After"]) {
  /** @type {(caption: string, own: Piece["op"], tag: "del" | "ins") => HTMLElement} */
  const side = (caption, own, tag) =>
    h(
      "figure",
      null,
      h("figcaption", { class: "lw-muted" }, caption),
      h(
        "div",
        { class: "lw-card lw-text", dir: "auto" },
        pieces.map(({ op, text }) => (op === "same" ? text : op === own && h(tag, null, text))),
      ),
    );
  return h("div", { class: "lw-diff" }, side(before, "removed", "del"), side(after, "added", "ins"));
}

/** @param {Record<string, {before: unknown, after: unknown}>} fields By their lorebook names. */
export function fieldChanges(fields) {
  const changes = describeChanges(fields).map(({ label, before, after }) =>
    h("li", null, `${label}: `, h("del", null, before), " → ", h("ins", null, after)),
  );
  return h("ul", { class: "lw-list" }, changes);
}

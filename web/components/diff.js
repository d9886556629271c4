/** Two texts side by side, with what was removed and added marked. The service finds the difference. */

import { h } from "./dom.js";

/** @typedef {{op: "same" | "removed" | "added", text: string}} Piece */

/** @type {Record<string, string>} */
const FIELD_NAMES = { comment: "Title", key: "Keywords", keysecondary: "Secondary keywords", disable: "Switched off" };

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
  /** @param {unknown} value */
  const text = (value) =>
    typeof value === "string" ? value : Array.isArray(value) ? value.join(", ") : JSON.stringify(value);
  const changes = Object.entries(fields).map(([name, { before, after }]) =>
    h("li", null, `${FIELD_NAMES[name] ?? name}: `, h("del", null, text(before)), " → ", h("ins", null, text(after))),
  );
  return h("ul", { class: "lw-list" }, changes);
}

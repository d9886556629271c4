/** Passing notices in a corner of the page. */

import { button, h } from "../components/dom.js";

/** @import {Level} from "../components/host.js" */

const SHOWN_FOR = { info: 6_000, success: 6_000, warning: 15_000, error: 15_000 };
const MOST_AT_ONCE = 3;

export function noticeArea() {
  const element = h("div", { class: "lw-notices lw-stack", role: "status" });
  /**
   * @param {string} message
   * @param {Level} [level]
   */
  function notify(message, level = "info") {
    const close = button("✕", () => notice.remove(), { class: "lw-quiet", "aria-label": "Close the notice" });
    const notice = h(
      "div",
      { class: ["lw-problem lw-row", `lw-${level}`] },
      h("span", { class: "lw-grow" }, message),
      close,
    );
    element.append(notice);
    if (element.children.length > MOST_AT_ONCE) element.firstElementChild?.remove();
    setTimeout(() => notice.remove(), SHOWN_FOR[level]);
  }
  return { element, notify };
}

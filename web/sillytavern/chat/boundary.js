/** Where memories end: a divider under that message, and a button that jumps to the first one after it. */

import { h } from "../../components/dom.js";
import { makeDraggable } from "./draggable.js";
import { scrollTo } from "./jump.js";
import { iconButton, onMessages, positionOf, shownMessages } from "./messages.js";
import { onPreferences, preferences } from "./preferences.js";

/** @import {Session} from "./index.js" */

/** @param {Session} session */
export function installBoundary(session) {
  /** @returns {number | null} */
  const boundary = () => session.state()?.highest_processed ?? null;
  const divider = h("div", { class: "lw-root lw-divider" });
  const jump = iconButton("book-bookmark", "Jump to the first message without a memory", {
    class: "lw-floating lw-jump",
  });
  makeDraggable(jump, "jump-button", () => scrollTo(boundary() ?? 0, "bottom"));
  document.getElementById("sheld")?.append(jump);

  function paint() {
    const [last, shown] = [boundary(), preferences().boundary];
    jump.hidden = last === null || !["button", "both"].includes(shown);
    const above = ["divider", "both"].includes(shown) && shownMessages().find((one) => positionOf(one) === last);
    divider.textContent = `Memories reach message ${last}`;
    if (!above) divider.remove();
    else if (divider.parentElement !== above) above.append(divider);
  }
  session.onChange(paint);
  onMessages(paint);
  onPreferences(paint);
  paint();
}

/** Where memories end: a divider under that message, and a button that jumps to the first one after it. */

import { h } from "../../components/dom.js";
import { reveal } from "../folds/cards.js";
import { load } from "../program.js";
import { makeDraggable } from "./draggable.js";
import { chatElement, iconButton, onMessages, positionOf, shownMessages } from "./messages.js";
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
  makeDraggable(jump, "jump-button", () => jumpTo(boundary() ?? 0));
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

/** @param {number} boundary */
async function jumpTo(boundary) {
  const { showMoreMessages } = await load("../script");
  const missing = positionOf(shownMessages()[0]) - boundary;
  if (missing > 0) await showMoreMessages(missing);
  reveal(boundary);
  const last = shownMessages().findLast((message) => positionOf(message) <= boundary);
  const { top, height } = chatElement.getBoundingClientRect();
  // Not `scrollIntoView`, which would shift SillyTavern's whole layout too.
  if (last) chatElement.scrollTop += last.getBoundingClientRect().bottom - top - height / 4;
}

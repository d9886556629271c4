/** Where memories end: a divider under that message, and a button that jumps to the first one after it. */

import { h } from "../../components/dom.js";
import { context } from "../program.js";
import { makeDraggable } from "./draggable.js";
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
  makeDraggable(jump, "jump-button", () => jumpTo((boundary() ?? -1) + 1));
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

/**
 * SillyTavern's own command first loads the older messages, if they are not on the page.
 * @param {number} position
 */
function jumpTo(position) {
  const { executeSlashCommandsWithOptions, chat } = context();
  executeSlashCommandsWithOptions(`/chat-jump ${Math.min(position, chat.length - 1)}`);
}

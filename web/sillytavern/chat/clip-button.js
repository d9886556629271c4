/** The scissors that appear beside text selected in a message. */

import { busy } from "../../components/dom.js";
import { openClipDialog } from "./clip-dialog.js";
import { chatElement, iconButton, positionOf } from "./messages.js";
import { preferences } from "./preferences.js";

/** @import {Session} from "./index.js" */

/** Below the selection, clear of a phone's handles. The phone's own menu opens above it. */
const GAP = 26;

/** @param {Session} session */
export function installClipButton(session) {
  /** @type {ReturnType<typeof selected>} */
  let selection = null;
  const scissors = iconButton("scissors", "Clip the selected text", {
    class: "lw-floating lw-clip",
    hidden: true,
    onmousedown: (/** @type {Event} */ event) => event.preventDefault(), // a press would clear the selection
    onclick: () => busy(session, scissors, clip),
  });

  async function clip() {
    if (!selection) return;
    const { text, position } = selection;
    getSelection()?.removeAllRanges();
    await openClipDialog(session, { text, position });
  }

  function place() {
    selection = preferences().clipButton && session.pairing ? selected() : null;
    scissors.hidden = !selection;
    if (!selection) return;
    const { left, width, bottom } = selection.box;
    scissors.style.setProperty("--lw-left", `${left + width / 2}px`);
    scissors.style.setProperty("--lw-top", `${bottom + GAP}px`);
  }

  document.body.append(scissors);
  document.addEventListener("selectionchange", place);
  chatElement.addEventListener("scroll", place, { passive: true });
}

function selected() {
  const selection = getSelection();
  if (!selection?.rangeCount || selection.isCollapsed) return null;
  const range = selection.getRangeAt(0);
  const start = range.startContainer instanceof Element ? range.startContainer : range.startContainer.parentElement;
  const body = start?.closest("#chat .mes_text");
  const message = body?.closest(".mes");
  if (!body || !message) return null;
  const within = range.cloneRange();
  const spills = !body.contains(range.endContainer); // as a triple click on the last paragraph does
  if (spills) within.setEnd(body, body.childNodes.length);
  const next = message.nextElementSibling?.querySelector(".mes_text");
  const text = (spills ? within : selection).toString().trim();
  if (!text || (next && range.intersectsNode(next))) return null;
  return { text, position: positionOf(message), box: within.getBoundingClientRect() };
}

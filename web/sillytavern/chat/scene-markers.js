/** The two marker buttons among each message's actions, and the line beside the marked scene. */

import { context } from "../tavern-api.js";
import { flag, iconButton, onMessages, positionOf, shownMessages } from "./messages.js";
import { keepSceneWithItsChat, onScene, scene, toggleMarker } from "./scene.js";

/** @import {Edge} from "./scene.js" */

/** @type {[Edge, string, string][]} */
const MARKERS = [
  ["start", "caret-right", "Mark the start of a scene"],
  ["end", "caret-left", "Mark the end of a scene"],
];

export function installSceneMarkers() {
  onMessages(paint);
  onScene(paint);
  keepSceneWithItsChat();
}

function paint() {
  if (!context().chatId) return; // the welcome screen is made of messages too
  const marked = scene();
  for (const message of shownMessages()) {
    const position = positionOf(message);
    if (!message.querySelector(".lw-marker")) message.querySelector(".extraMesButtons")?.prepend(...buttons(message));
    flag(message, "lwScene", partOfScene(position, marked));
    for (const [edge] of MARKERS) {
      message.querySelector(`.lw-scene-${edge}`)?.setAttribute("aria-pressed", String(marked[edge] === position));
    }
  }
}

/** @param {HTMLElement} message */
function buttons(message) {
  return MARKERS.map(([edge, icon, label]) =>
    iconButton(icon, label, {
      class: `lw-marker lw-scene-${edge}`,
      onclick: () => toggleMarker(edge, positionOf(message)),
    }),
  );
}

/**
 * @param {number} position
 * @param {ReturnType<typeof scene>} marked
 */
function partOfScene(position, { start, end }) {
  if (position === start) return "start";
  if (position === end) return "end";
  if (start === null) return end !== null && position < end ? "may-start" : undefined;
  if (end === null) return position > start ? "may-end" : undefined;
  return start < position && position < end ? "inside" : undefined;
}

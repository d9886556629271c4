/** A floating button that can be moved out of the way, and stays where it was put on this device. */

import { deviceStore } from "../tavern-api.js";

/** A finger moves a little even when it only taps. */
const SLACK = 6;
const KEY_STEP = 24;
/** @type {Record<string, [number, number]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * The place goes into `--lw-x` and `--lw-y` as fractions of the parent, so that it outlasts a turn of the phone.
 * @param {HTMLElement} element
 * @param {string} key
 * @param {() => void} onPress A click that was not the end of a drag.
 * @param {HTMLElement} [moved] What it is the handle of.
 */
export function makeDraggable(element, key, onPress, moved = element) {
  /** @type {{x: number, y: number} | null} */
  let pressedAt = null;
  let dragged = false;

  /** @param {number[]} place */
  function put([x, y]) {
    moved.style.setProperty("--lw-x", String(x));
    moved.style.setProperty("--lw-y", String(y));
  }

  /** @type {(x: number, y: number) => void} */
  function moveTo(x, y) {
    const { left, top, width, height } = /** @type {HTMLElement} */ (moved.parentElement).getBoundingClientRect();
    const place = [(x - left) / width, (y - top) / height];
    put(place);
    deviceStore.set(key, place);
  }

  // The browser would drag the avatar underneath instead, and SillyTavern would try to import it.
  element.addEventListener("mousedown", (event) => event.preventDefault());
  element.addEventListener("pointerdown", (event) => {
    [pressedAt, dragged] = [{ x: event.clientX, y: event.clientY }, false];
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", ({ clientX, clientY, pointerId }) => {
    if (!pressedAt || !element.hasPointerCapture(pointerId)) return;
    dragged ||= Math.hypot(clientX - pressedAt.x, clientY - pressedAt.y) > SLACK;
    if (dragged) moveTo(clientX, clientY);
  });
  element.addEventListener("click", ({ detail: clicks }) => {
    if (!dragged || clicks === 0) onPress(); // the keyboard's click counts none
  });
  element.addEventListener("keydown", (event) => {
    const arrow = ARROWS[event.key];
    if (!arrow) return;
    event.preventDefault();
    event.stopPropagation(); // SillyTavern would swipe
    const { left, top, width, height } = element.getBoundingClientRect();
    moveTo(left + width / 2 + arrow[0] * KEY_STEP, top + height / 2 + arrow[1] * KEY_STEP);
  });
  deviceStore.get(key).then((place) => place && put(place));
}

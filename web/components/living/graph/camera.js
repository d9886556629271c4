/** Which part of the graph is in view, and the mouse and finger gestures that change it. */

/** @import {Point} from "./layout.js" */

const SCALES = { least: 0.1, most: 6, fitted: 1.8 };
const MARGIN = 44;
/** A finger never holds quite still. */
const SLOP = 5;

export class Camera {
  #offset = { x: 0, y: 0 };
  #scale = 1;
  #frame;
  #world;

  /**
   * @param {SVGElement} frame
   * @param {SVGElement} world The group inside it that is moved and scaled.
   */
  constructor(frame, world) {
    this.#frame = frame;
    this.#world = world;
  }

  /**
   * The place in the graph that is at this point of the window.
   * @param {Point} point
   */
  toWorld({ x, y }) {
    const centre = this.#centre();
    return { x: (x - centre.x - this.#offset.x) / this.#scale, y: (y - centre.y - this.#offset.y) / this.#scale };
  }

  /** @type {(dx: number, dy: number) => void} */
  pan(dx, dy) {
    this.#offset = { x: this.#offset.x + dx, y: this.#offset.y + dy };
    this.#world.style.transform = `translate(50%, 50%) translate(${this.#offset.x}px, ${this.#offset.y}px) scale(${this.#scale})`;
    this.#world.style.setProperty("--lw-scale", String(this.#scale));
  }

  /**
   * @param {number} factor
   * @param {Point} [around] The point of the window that stays still.
   */
  zoom(factor, around = this.#centre()) {
    const still = this.toWorld(around);
    const before = this.#scale;
    this.#scale = Math.min(SCALES.most, Math.max(SCALES.least, before * factor));
    this.pan(still.x * (before - this.#scale), still.y * (before - this.#scale));
  }

  /** @param {Point[]} points */
  fit(points) {
    if (!points.length) return;
    const { width, height } = this.#frame.getBoundingClientRect();
    const [across, down] = [extent(points.map(({ x }) => x)), extent(points.map(({ y }) => y))];
    const fitting = Math.min((width - 2 * MARGIN) / across.size, (height - 2 * MARGIN) / down.size, SCALES.fitted);
    this.#scale = Math.max(SCALES.least, fitting);
    this.#centreOn({ x: across.middle, y: down.middle });
  }

  /** @param {Point} point */
  reveal(point) {
    const { width, height } = this.#frame.getBoundingClientRect();
    const [x, y] = [point.x * this.#scale + this.#offset.x, point.y * this.#scale + this.#offset.y];
    if (Math.abs(x) > (width - MARGIN) / 2 || Math.abs(y) > (height - MARGIN) / 2) this.#centreOn(point);
  }

  /** @param {Point} point */
  #centreOn({ x, y }) {
    this.#offset = { x: 0, y: 0 };
    this.pan(-x * this.#scale, -y * this.#scale);
  }

  #centre() {
    const { left, top, width, height } = this.#frame.getBoundingClientRect();
    return { x: left + width / 2, y: top + height / 2 };
  }
}

/** @param {number[]} values */
function extent(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  return { size: most - least || 1, middle: (least + most) / 2 };
}

/**
 * One pointer drags a node or the view, two pinch, the wheel zooms, and a press that goes nowhere is a tap.
 * @param {SVGElement} frame
 * @param {Camera} camera
 * @param {object} nodes
 * @param {(event: Event) => string | undefined} nodes.at
 * @param {(id: string, to: Point) => void} nodes.drag
 * @param {(id?: string) => void} nodes.tap
 */
export function followGestures(frame, camera, { at, drag, tap }) {
  /** @type {Map<number, Point>} */
  const pointers = new Map();
  /** @type {{node?: string, from: Point, moved: boolean}} */
  let press;
  /** @param {MouseEvent} event */
  const pointOf = (event) => ({ x: event.clientX, y: event.clientY });
  /** @type {(one: Point, other: Point) => number} */
  const distance = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);

  frame.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    const alone = pointers.size === 0;
    press = { node: alone ? at(event) : undefined, from: pointOf(event), moved: !alone };
    pointers.set(event.pointerId, press.from);
    frame.setPointerCapture(event.pointerId);
  });

  frame.addEventListener("pointermove", (event) => {
    const [was, now] = [pointers.get(event.pointerId), pointOf(event)];
    if (!was) return;
    press.moved ||= distance(press.from, now) > SLOP;
    if (!press.moved) return;
    pointers.set(event.pointerId, now);
    const other = [...pointers.values()].find((point) => point !== now);
    if (other) camera.zoom(distance(now, other) / (distance(was, other) || 1), other);
    else if (press.node) drag(press.node, camera.toWorld(now));
    else camera.pan(now.x - was.x, now.y - was.y);
  });

  frame.addEventListener("pointerup", (event) => {
    if (pointers.delete(event.pointerId) && !press.moved) tap(press.node);
  });
  frame.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));

  frame.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
      camera.zoom(Math.exp(-pixels / 500), pointOf(event));
    },
    { passive: false },
  );
}

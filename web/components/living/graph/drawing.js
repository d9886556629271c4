/** A network as SVG, which takes the theme's colours and can be read and walked through without a mouse. */

import { fill, h, uniqueId } from "../../dom.js";
import { Camera, followGestures } from "./camera.js";
import { Layout } from "./layout.js";

/**
 * @import {Point} from "./layout.js"
 *
 * @typedef {object} GraphNode
 * @property {string} id
 * @property {number} radius
 * @property {number} [hue]
 * @property {boolean} [faded]
 * @property {string} [label] Always in sight.
 * @property {string} caption With `text`, its tooltip.
 * @property {string} text
 *
 * @typedef {{from: string, to: string, directed?: boolean}} Link
 * @typedef {{nodes: GraphNode[], links: Link[]}} Network
 */

/** @type {Record<string, Point>} */
const DIRECTIONS = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};
const PAN_STEP = 60;
export const ZOOM_STEP = 1.3;

export class Drawing {
  #arrow = uniqueId();
  #world = svg("g");
  #frame = svg("svg", { role: "group", "aria-label": "Memory graph" }, arrowhead(this.#arrow), this.#world);
  #tip = h("div", { class: "lw-graph-tip", role: "tooltip", hidden: true });
  element = h("div", { class: "lw-graph" }, this.#frame, this.#tip);
  camera = new Camera(this.#frame, this.#world);
  #layout = new Layout();
  /** @type {Map<string, GraphNode & {shape: SVGElement}>} */
  #nodes = new Map();
  /** @type {(Link & {shape: SVGElement})[]} */
  #links = [];
  /** @type {string | undefined} */
  #chosen;
  #animation = 0;

  constructor() {
    const frame = this.#frame;
    followGestures(frame, this.camera, {
      at: nodeAt,
      drag: (id, to) => this.#drag(id, to),
      tap: (id) => this.#choose(id),
    });
    frame.addEventListener("pointerover", (event) => this.#describe(nodeAt(event) ?? this.#chosen));
    frame.addEventListener("pointerleave", () => this.#describe(this.#chosen));
    frame.addEventListener("focusin", (event) => this.#describe(nodeAt(event)));
    frame.addEventListener("keydown", (event) => this.#obey(event) && event.preventDefault());
  }

  /** @param {Network} network */
  show(network) {
    this.#layout.arrange(network);
    this.#nodes = new Map(network.nodes.map((node, index) => [node.id, { ...node, shape: nodeShape(node, !index) }]));
    this.#links = network.links.map((link) => {
      const look = link.directed ? { class: "lw-replaced", "marker-end": `url(#${this.#arrow})` } : {};
      return { ...link, shape: svg("line", look) };
    });
    // Nodes are drawn last to first, so that the nodes that matter most are on top.
    const shapes = [...this.#links, ...[...this.#nodes.values()].reverse()].map(({ shape }) => shape);
    fill(this.#world, shapes);
    this.#choose(undefined);
    this.#place();
    this.fit();
  }

  fit() {
    this.camera.fit([...this.#layout.bodies.values()]);
  }

  #place() {
    for (const { id, shape } of this.#nodes.values()) {
      const { x, y } = this.#layout.body(id);
      shape.setAttribute("transform", `translate(${x} ${y})`);
    }
    for (const { from, to, shape } of this.#links) {
      const [start, end] = [this.#layout.body(from), this.#layout.body(to)];
      // A link stops at the node's rim, so that its arrowhead can be seen.
      const short = (this.#nodes.get(to)?.radius ?? 0) / (Math.hypot(end.x - start.x, end.y - start.y) || 1);
      const [x2, y2] = [end.x - (end.x - start.x) * short, end.y - (end.y - start.y) * short];
      setAttributes(shape, { x1: start.x, y1: start.y, x2, y2 });
    }
  }

  /** @type {(id: string, to: Point) => void} */
  #drag(id, to) {
    this.#layout.pin(id, to);
    const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
    const frame = () => {
      this.#animation = !still && this.element.isConnected && this.#layout.step() ? requestAnimationFrame(frame) : 0;
      this.#place();
    };
    if (!this.#animation) frame();
  }

  /**
   * Dims all but a node and its neighbours. Choosing it again, or nothing, brings the rest back.
   * @param {string} [id]
   */
  #choose(id) {
    const chosen = id === this.#chosen ? undefined : id;
    const near = new Set([chosen]);
    for (const { from, to, shape } of this.#links) {
      const touches = from === chosen || to === chosen;
      if (touches) near.add(from).add(to);
      shape.classList.toggle("lw-dim", Boolean(chosen) && !touches);
    }
    for (const { id, shape } of this.#nodes.values()) {
      shape.classList.toggle("lw-dim", Boolean(chosen) && !near.has(id));
      shape.ariaPressed = String(id === chosen);
    }
    this.#chosen = chosen;
    this.#describe(chosen);
  }

  /** @param {string} [id] */
  #describe(id) {
    const node = this.#nodes.get(id ?? "");
    this.#tip.hidden = !node;
    if (!node) return;
    fill(this.#tip, h("div", { class: "lw-muted" }, node.caption), h("div", { dir: "auto" }, node.text));
    const [frame, { top }] = [this.#frame.getBoundingClientRect(), node.shape.getBoundingClientRect()];
    this.#tip.classList.toggle("lw-above", top > frame.top + frame.height / 2);
  }

  /**
   * Whether the key meant anything.
   * @param {KeyboardEvent} event
   */
  #obey(event) {
    const [id, direction] = [nodeAt(event), DIRECTIONS[event.key]];
    if (!id || event.ctrlKey || event.metaKey || event.altKey) return false;
    if (direction && event.shiftKey) this.camera.pan(-direction.x * PAN_STEP, -direction.y * PAN_STEP);
    else if (direction) this.#walk(id, direction);
    else if (["Enter", " "].includes(event.key)) this.#choose(id);
    else if (["+", "=", "-"].includes(event.key)) this.camera.zoom(event.key === "-" ? 1 / ZOOM_STEP : ZOOM_STEP);
    else if (event.key === "0") this.fit();
    else return false;
    return true;
  }

  /**
   * Moves the focus to the nearest node that way, preferring one straight ahead.
   * @type {(from: string, direction: Point) => void}
   */
  #walk(from, direction) {
    const here = this.#layout.body(from);
    const ahead = [...this.#nodes.values()].flatMap((node) => {
      const there = this.#layout.body(node.id);
      const [dx, dy] = [there.x - here.x, there.y - here.y];
      const [along, aside] = [dx * direction.x + dy * direction.y, Math.abs(dx * direction.y - dy * direction.x)];
      return along > 0 ? { node, there, cost: along + 2 * aside } : [];
    });
    const [next] = ahead.sort((one, other) => one.cost - other.cost);
    if (!next) return;
    for (const node of this.#nodes.values()) node.shape.tabIndex = node === next.node ? 0 : -1;
    this.camera.reveal(next.there);
    next.node.shape.focus({ preventScroll: true });
  }
}

/** @param {Event} event */
const nodeAt = ({ target }) =>
  (target instanceof Element && target.closest("[data-node]")?.getAttribute("data-node")) || undefined;

/** @type {(node: GraphNode, first: boolean) => SVGElement} */
function nodeShape({ id, radius, hue, faded, caption, text, label }, first) {
  const shape = svg(
    "g",
    { "data-node": id, role: "button", tabindex: first ? 0 : -1, "aria-label": `${caption}: ${text}` },
    svg("circle", { r: radius, "fill-opacity": faded ? 0.3 : 1 }),
    label && svg("text", { y: radius, dy: "1.15em" }, label),
  );
  shape.classList.toggle("lw-hued", hue !== undefined);
  shape.style.setProperty("--lw-hue", String(hue));
  return shape;
}

/** @param {string} id */
const arrowhead = (id) =>
  svg(
    "marker",
    { id, viewBox: "0 0 10 10", refX: 10, refY: 5, markerWidth: 6, markerHeight: 6, orient: "auto" },
    svg("path", { d: "M0 0 10 5 0 10z" }),
  );

/** @type {(tag: string, attributes?: object, ...children: import("../../dom.js").Child[]) => SVGElement} */
function svg(tag, attributes = {}, ...children) {
  return fill(setAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), ...children);
}

/** @type {(element: SVGElement, attributes: object) => SVGElement} */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

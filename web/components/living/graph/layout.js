/** A force layout: every body pushes the others away, links pull like springs, and the whole cools until it rests. */

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {Point & {vx: number, vy: number, charge: number, links: number, pinned: boolean}} Body
 */

const LINK_LENGTH = 46;
const CHARGE_A_PIXEL = 11;
const GRAVITY = 0.055;
const FRICTION = 0.6;
const COOLING = 0.975;
const AT_REST = 0.004;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));

export class Layout {
  /** @type {Map<string, Body>} */
  bodies = new Map();
  /** @type {Body[][]} */
  #springs = [];
  #heat = 0;

  /**
   * Lays out a network. Nodes that were in the last one start from where they were.
   * @param {{nodes: {id: string, radius: number}[], links: {from: string, to: string}[]}} network
   */
  arrange({ nodes, links }) {
    const earlier = this.bodies;
    this.bodies = new Map(
      nodes.map(({ id, radius }, index) => {
        const { x, y, pinned } = earlier.get(id) ?? { ...onSpiral(index), pinned: false };
        return [id, { x, y, pinned, vx: 0, vy: 0, links: 0, charge: radius * CHARGE_A_PIXEL }];
      }),
    );
    this.#springs = links.map(({ from, to }) => [this.body(from), this.body(to)]);
    for (const body of this.#springs.flat()) body.links += 1;
    this.#heat = 1;
    while (this.step());
  }

  /** @param {string} id */
  body(id) {
    return /** @type {Body} */ (this.bodies.get(id));
  }

  /**
   * Puts a node somewhere for good, and warms the rest enough to follow it.
   * @param {string} id
   * @param {Point} point
   */
  pin(id, { x, y }) {
    Object.assign(this.body(id), { x, y, pinned: true });
    this.#heat = Math.max(this.#heat, 0.15);
  }

  /** Moves everything a little. False once it has come to rest. */
  step() {
    if (this.#heat < AT_REST) return false;
    const bodies = [...this.bodies.values()];
    for (let one = 1; one < bodies.length; one++) {
      for (let other = 0; other < one; other++) repel(bodies[one], bodies[other], this.#heat);
    }
    for (const [one, other] of this.#springs) pull(one, other, this.#heat);
    for (const body of bodies) drift(body, this.#heat);
    this.#heat *= COOLING;
    return true;
  }
}

/**
 * No two nodes start in one place, and the same network always comes out the same.
 * @param {number} index
 */
function onSpiral(index) {
  const distance = 14 * Math.sqrt(index + 0.5);
  return { x: distance * Math.cos(index * GOLDEN_ANGLE), y: distance * Math.sin(index * GOLDEN_ANGLE) };
}

/** @type {(one: Body, other: Body, heat: number) => void} */
function repel(one, other, heat) {
  const dx = other.x - one.x;
  const dy = other.y - one.y;
  const force = heat / Math.max(dx * dx + dy * dy, 25);
  one.vx -= dx * force * other.charge;
  one.vy -= dy * force * other.charge;
  other.vx += dx * force * one.charge;
  other.vy += dy * force * one.charge;
}

/**
 * The end with fewer links does most of the moving, so a hub is not torn about by its many neighbours.
 * @type {(one: Body, other: Body, heat: number) => void}
 */
function pull(one, other, heat) {
  const dx = other.x + other.vx - one.x - one.vx;
  const dy = other.y + other.vy - one.y - one.vy;
  const length = Math.hypot(dx, dy) || 1;
  const force = (heat * (length - LINK_LENGTH)) / length / Math.min(one.links, other.links);
  const share = other.links / (one.links + other.links);
  one.vx += dx * force * share;
  one.vy += dy * force * share;
  other.vx -= dx * force * (1 - share);
  other.vy -= dy * force * (1 - share);
}

/** @type {(body: Body, heat: number) => void} */
function drift(body, heat) {
  body.vx = body.pinned ? 0 : (body.vx - body.x * GRAVITY * heat) * FRICTION;
  body.vy = body.pinned ? 0 : (body.vy - body.y * GRAVITY * heat) * FRICTION;
  body.x += body.vx;
  body.y += body.vy;
}

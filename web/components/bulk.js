/** Choosing several things in a list, and acting on them together. */

import { describe, h } from "./dom.js";

/** @import {Host} from "./host.js" */

/** Ticks that outlast a redrawn list. */
export class Selection {
  /** @type {Map<string, HTMLInputElement>} */
  #boxes = new Map();
  all = h("input", { type: "checkbox", onchange: () => this.#tickAll() });

  /**
   * @param {string} id
   * @param {string} label
   */
  box(id, label) {
    const props = { type: "checkbox", "aria-label": `Select ${label}`, onchange: () => this.#summarise() };
    const box = this.#boxes.get(id) ?? h("input", { ...props, "data-key": `select ${id}` });
    this.#boxes.set(id, box);
    return box;
  }

  /** @param {string} id */
  has(id) {
    return this.#boxes.get(id)?.checked ?? false;
  }

  /**
   * Forgets whatever is no longer listed, so that nothing out of sight is acted on.
   * @param {{id: string}[]} listed
   */
  keepOnly(listed) {
    const ids = new Set(listed.map(({ id }) => id));
    this.#boxes = new Map([...this.#boxes].filter(([id]) => ids.has(id)));
    this.#summarise();
  }

  #tickAll() {
    for (const box of this.#boxes.values()) box.checked = this.all.checked;
  }

  #summarise() {
    const ticked = [...this.#boxes.values()].filter((box) => box.checked).length;
    this.all.checked = ticked > 0 && ticked === this.#boxes.size;
    this.all.indeterminate = ticked > 0 && !this.all.checked;
  }
}

/**
 * Does `work` for each in turn. One failure does not stop the rest; all are reported together at the end.
 * @template T
 * @param {Host} host
 * @param {T[]} items
 * @param {(item: T) => Promise<unknown>} work
 */
export async function forEachOf(host, items, work) {
  /** @type {string[]} */
  const failures = [];
  for (const item of items) await work(item).catch((error) => failures.push(describe(error)));
  host.changed();
  if (failures.length) {
    throw new Error(`${failures.length} of ${items.length} did not go through. ${[...new Set(failures)].join(" ")}`);
  }
}

/** A list that holds one page at a time, however long it is. */

import { button, h } from "../../dom.js";
import { anyOf, emitter } from "../../host.js";
import { live } from "../../live.js";

/** @import {Child} from "../../dom.js" */
/** @import {Host} from "../../host.js" */

/**
 * @template Item
 * @param {Pick<Host, "onChange"> | null} source
 * @param {(cursor: string | null) => Promise<{items: Item[], next: string | null}>} load
 * @param {(page: any) => Child} show
 */
export function paged(source, load, show) {
  const turns = emitter();
  /** @type {(string | null)[]} The cursors that lead to the page on show. */
  let trail = [null];

  /** @param {(string | null)[]} cursors */
  function turnTo(cursors) {
    trail = cursors;
    turns.emit();
  }

  /** @type {(label: string, cursors: (string | null)[], possible: unknown) => HTMLElement} */
  function pageButton(label, cursors, possible) {
    const turn = () => {
      element.scrollIntoView({ block: "start" });
      element.focus({ preventScroll: true });
      turnTo(cursors);
    };
    return button(label, turn, { disabled: !possible });
  }

  /** @returns {Promise<Child>} */
  async function render() {
    const here = trail;
    const page = await load(here.at(-1) ?? null);
    if (!page.items.length && here.length > 1) turnTo(here.slice(0, -1)); // the last page's last item has gone
    const pager = [
      pageButton("Previous", here.slice(0, -1), here.length > 1),
      h("span", { class: "lw-muted" }, `Page ${here.length}`),
      pageButton("Next", [...here, page.next], page.next),
    ];
    const several = page.next || here.length > 1;
    return [h("div", { class: "lw-stack" }, show(page)), several && h("div", { class: "lw-row" }, pager)];
  }

  const element = live(anyOf(source, { onChange: turns.subscribe }), render, { tabindex: -1 });
  return { element, rewind: () => turnTo([null]) };
}

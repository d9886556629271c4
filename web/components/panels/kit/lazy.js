/** Parts of a screen that are built only when they are looked at, so that the rest ask nothing of the service. */

import { button, fill, h, uniqueId } from "../../dom.js";

/** @import {Child, Leaf, Props} from "../../dom.js" */

/**
 * @param {Child} label
 * @param {() => Child} render
 * @param {Props} [props]
 */
export function disclosure(label, render, props) {
  const body = h("div");
  const ontoggle = () => fill(body, details.open && render());
  const details = h("details", { ...props, ontoggle }, h("summary", null, label), body);
  return details;
}

/**
 * A disclosure that looks like a panel.
 * @param {string} title
 * @param {() => Child} render
 * @param {Leaf} [beside] Goes after the title.
 */
export const expander = (title, render, beside) =>
  disclosure([title, beside], render, { class: "lw-panel", "aria-label": title });

/**
 * @param {string} label
 * @param {Record<string, () => Child>} pages By title. The first is shown at first.
 */
export function tabs(label, pages) {
  const panel = h("div", { id: uniqueId(), class: "lw-stack", role: "tabpanel" });
  const titles = Object.keys(pages);
  const props = { class: "lw-quiet", role: "tab", "aria-controls": panel.id };
  const buttons = titles.map((title, index) => button(title, () => open(index), { ...props, id: uniqueId() }));
  let current = 0;

  /** @param {number} index */
  function open(index) {
    current = index;
    for (const tab of buttons) {
      tab.ariaSelected = String(tab === buttons[index]);
      tab.tabIndex = tab === buttons[index] ? 0 : -1;
    }
    panel.setAttribute("aria-labelledby", buttons[index].id);
    fill(panel, pages[titles[index]]());
  }

  /** @param {KeyboardEvent} event */
  function onkeydown({ key }) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!step) return;
    open((current + step + titles.length) % titles.length);
    buttons[current].focus();
  }

  open(0);
  return [h("div", { class: "lw-tabs", role: "tablist", "aria-label": label, onkeydown }, buttons), panel];
}

/** The messages on the page. SillyTavern draws only the latest, and redraws and renumbers them without an event. */

import { h } from "../../components/dom.js";

/** @import {Props} from "../../components/dom.js" */

export const chatElement = /** @type {HTMLElement} */ (document.getElementById("chat"));

/** @param {Element} message */
export const positionOf = (message) => Number(message.getAttribute("mesid"));

/** @returns {HTMLElement[]} In story order. */
export const shownMessages = () => [.../** @type {NodeListOf<HTMLElement>} */ (chatElement.querySelectorAll(".mes"))];

/** @param {() => void} listener Called when messages appear, go or move. */
export function onMessages(listener) {
  new MutationObserver(listener).observe(chatElement, { childList: true });
  new MutationObserver(listener).observe(chatElement, { subtree: true, attributeFilter: ["mesid"] });
}

/**
 * Sets a data attribute, or removes it when there is no value.
 * @param {HTMLElement} element
 * @param {string} name
 * @param {string | undefined} value
 */
export function flag(element, name, value) {
  if (value) element.dataset[name] = value;
  else delete element.dataset[name];
}

/**
 * A button that is only a Font Awesome icon.
 * @param {string} icon
 * @param {string} label
 * @param {Props} props
 */
export function iconButton(icon, label, props) {
  const classes = ["lw-icon-button fa-solid", `fa-${icon}`, props.class];
  return h("button", { type: "button", title: label, "aria-label": label, ...props, class: classes });
}

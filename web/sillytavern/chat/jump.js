/** Scrolling the chat to a message. */

import { reveal } from "../folds/cards.js";
import { load } from "../tavern-api.js";
import { chatElement, positionOf, shownMessages } from "./messages.js";

const GLOW = { duration: 2500, easing: "ease-in" };

/** @param {number} position */
export async function showMessage(position) {
  const toggles = document.querySelectorAll(".drawer:has(> .openDrawer:not(.pinnedOpen)) > .drawer-toggle");
  for (const toggle of toggles) /** @type {HTMLElement} */ (toggle).click(); // they cover the chat
  const message = await scrollTo(position, "top");
  const ring = "inset 0 0 0 2px var(--SmartThemeQuoteColor)";
  message?.animate({ boxShadow: [ring, ring, "none"] }, GLOW);
}

/**
 * Loads the message if it is above "Show more messages", opens its folds, and brings one of its edges into view.
 * @param {number} position
 * @param {"top" | "bottom"} edge
 */
export async function scrollTo(position, edge) {
  const { showMoreMessages } = await load("../script");
  const missing = positionOf(shownMessages()[0]) - position;
  if (missing > 0) await showMoreMessages(missing);
  reveal(position);
  const message = shownMessages().findLast((one) => positionOf(one) <= position);
  const { top, height } = chatElement.getBoundingClientRect();
  // `scrollIntoView` is avoided, because it would shift SillyTavern's whole layout too.
  if (message) chatElement.scrollTop += message.getBoundingClientRect()[edge] - top - height / 4;
  return message;
}

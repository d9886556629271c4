/** Each summary in the place of its messages, which are only kept out of sight. */

import { button, fill, h, problem } from "../../components/dom.js";
import { joinWithDots, messageRange, sentenceCase } from "../../components/format.js";
import { emitter } from "../../components/host.js";
import { foldActions, stalePill, tokenLine } from "../../components/panels/folds-parts.js";
import { prose } from "../../components/panels/kit/blocks.js";
import { chatElement, flag, iconButton, onMessages, positionOf, shownMessages } from "../chat/messages.js";
import { onScene, scene, toggleMarker } from "../chat/scene.js";
import { on } from "../tavern-api.js";
import { senderOf } from "./prompt.js";
import { folds, newest, onFolds, showing } from "./state.js";

/** @import {Fold} from "../../components/panels/folds-parts.js" */
/** @import {Session} from "../chat/index.js" */
/** @import {Edge} from "../chat/scene.js" */

/** @type {Set<string>} */
const expanded = new Set();
const revealed = emitter();

/** @param {number} position A message that is about to be scrolled to. The folds over it are expanded. */
export function reveal(position) {
  for (const { id, start, end } of folds()) if (start <= position && position <= end) expanded.add(id);
  revealed.emit();
}

/** @param {Session} session */
export function installCards(session) {
  /** @type {Map<string, {element: HTMLElement, shows: string}>} */
  const cards = new Map();
  /** @param {Fold} fold */
  const isOpen = (fold) => expanded.has(fold.id) || fold.uncovered.length > 0;

  function paint() {
    const messages = shownMessages();
    const first = messages.length ? positionOf(messages[0]) : Number.POSITIVE_INFINITY;
    const drawn = folds().filter((fold) => fold.end >= first);
    const shown = drawn.filter((fold, at) =>
      drawn.slice(0, at).every((outer) => isOpen(outer) || outer.end < fold.start),
    );
    for (const message of messages) flag(message, "lwFold", stateOf(positionOf(message), shown));
    for (const [id, { element }] of cards) {
      if (shown.some((fold) => fold.id === id)) continue;
      element.remove();
      cards.delete(id);
    }
    // Cards are inserted last to first, so that an outer card precedes an inner one at the same message.
    /** @type {Map<number, HTMLElement>} */
    const tops = new Map(messages.map((message) => [positionOf(message), message]));
    for (const fold of shown.toReversed()) {
      const [at, card] = [Math.max(first, fold.start), cardFor(fold)];
      if (card.nextElementSibling !== tops.get(at)) tops.get(at)?.before(card);
      tops.set(at, card);
    }
  }

  /** @type {(position: number, shown: Fold[]) => string | undefined} */
  function stateOf(position, shown) {
    const fold = shown.findLast(({ start, end }) => start <= position && position <= end);
    return fold && (isOpen(fold) || fold.changed.includes(position) ? "open" : "closed");
  }

  /** @param {Fold} fold */
  function cardFor(fold) {
    const card = cards.get(fold.id) ?? { element: h("section", { class: "lw-root lw-fold", onkeydown }), shows: "" };
    const shows = JSON.stringify([fold, isOpen(fold), senderOf(fold), session.chat(), scene()]);
    cards.set(fold.id, { ...card, shows });
    if (card.shows === shows) return card.element;
    function toggle() {
      if (!expanded.delete(fold.id)) expanded.add(fold.id);
      paint();
    }
    card.element.classList.toggle("lw-inner", Boolean(fold.parent) && !fold.in_use);
    card.element.ariaLabel = `Summary of ${messageRange(fold)}`;
    return fill(card.element, header(fold, isOpen(fold), toggle), body(session, fold));
  }

  onFolds(() => {
    paint();
    const card = showing().auto_scroll && cards.get(newest() ?? "")?.element;
    // `scrollIntoView` is avoided, because it would shift SillyTavern's whole layout too.
    if (card) chatElement.scrollTop += card.getBoundingClientRect().top - chatElement.getBoundingClientRect().top;
  });
  onMessages(paint);
  onScene(paint);
  revealed.subscribe(paint);
  session.onChange(paint);
  on(["MESSAGE_UPDATED", "MESSAGE_SWIPED"], paint);
}

/** @param {KeyboardEvent} event */
function onkeydown(event) {
  event.stopPropagation(); // SillyTavern's shortcuts would swipe or send
}

/** @type {(fold: Fold, open: boolean, toggle: () => void) => HTMLElement} */
function header(fold, open, toggle) {
  const label = [
    h("i", { class: `fa-solid fa-chevron-${open ? "down" : "right"}`, "aria-hidden": true }),
    h("strong", null, senderOf(fold)),
    h("span", { class: "lw-muted" }, joinWithDots(sentenceCase(messageRange(fold)), tokenLine(fold))),
  ];
  const props = { class: "lw-fold-toggle", "aria-expanded": open, "data-key": "toggle" };
  return h(
    "header",
    { class: "lw-row" },
    button(label, toggle, { ...props, disabled: fold.uncovered.length > 0 }),
    stalePill(fold),
    marker(fold, "start", "caret-right", "Start a scene with this summary"),
    marker(fold, "end", "caret-left", "End a scene with this summary"),
  );
}

/** @type {(fold: Fold, edge: Edge, icon: string, label: string) => HTMLElement} */
const marker = (fold, edge, icon, label) =>
  iconButton(icon, label, {
    class: "lw-marker",
    "aria-pressed": scene()[edge] === fold[edge],
    "data-key": edge,
    onclick: () => toggleMarker(edge, fold[edge]),
  });

/** @type {(session: Session, fold: Fold) => HTMLElement} */
function body(session, fold) {
  const chat = session.chat();
  return h(
    "div",
    { class: "lw-stack" },
    fold.trouble && problem(fold.trouble, "warning"),
    prose(fold.text),
    chat && h("div", { class: "lw-row lw-fold-actions" }, foldActions(session, chat, fold)),
  );
}

/** Modal dialogs. The browser's own `<dialog>` keeps the focus inside and hands it back. */

import { button, h, uniqueId } from "./dom.js";

/** @import {Child} from "./dom.js" */

/**
 * @typedef {object} Dialog
 * @property {HTMLDialogElement} element
 * @property {(result?: any) => void} close
 * @property {Promise<any>} closed What `close` was given; undefined after Escape or the close button.
 */

/**
 * @param {object} options
 * @param {string} options.title
 * @param {Child} options.body
 * @param {Child} [options.actions] Buttons for the foot. A failed `action` button shows its error above them.
 * @param {boolean} [options.wide]
 * @param {() => boolean} [options.unsaved] While this is true, dismissing the dialog asks first.
 * @returns {Dialog}
 */
export function openDialog({ title, body, actions, wide = false, unsaved }) {
  const titleId = uniqueId();
  /** @type {any} */
  let result;
  const element = h(
    "dialog",
    { class: ["lw-root lw-dialog", wide && "lw-wide"], "aria-labelledby": titleId, oncancel, onkeydown },
    h(
      "header",
      { class: "lw-row" },
      h("h2", { id: titleId, class: "lw-grow" }, title),
      button("✕", dismiss, { class: "lw-quiet", "aria-label": "Close" }),
    ),
    h("div", { class: "lw-dialog-body lw-stack" }, body),
    h("div", { class: "lw-dialog-problem", role: "alert" }),
    actions && h("footer", { class: "lw-row" }, actions),
  );
  const closed = new Promise((resolve) => {
    element.addEventListener("close", () => {
      removeEventListener("popstate", onpopstate);
      element.remove();
      resolve(result);
    });
  });

  /** @param {any} [value] */
  function close(value) {
    result = value;
    element.close();
  }

  /** @param {Event} event */
  async function dismiss(event) {
    event.preventDefault();
    const question = { title: "Discard your changes?", message: "They have not been saved.", confirm: "Discard" };
    if (!unsaved?.() || (await confirmDialog({ ...question, danger: true }))) close();
  }

  /** @param {Event} event */
  function oncancel(event) {
    if (event.target === element) dismiss(event); // a file picker's `cancel` bubbles up to here too
  }

  /**
   * Back would change the page underneath the dialog. Its own button may go to another page too, and then closes it.
   * @param {Event} event
   */
  function onpopstate(event) {
    if (!element.querySelector("[aria-busy]")) dismiss(event);
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    event.stopPropagation(); // SillyTavern's shortcuts would swipe, send or close drawers behind the dialog
    if (event.key === "Escape" && !event.isComposing) dismiss(event);
  }

  // SillyTavern closes its open drawers on any press outside them.
  for (const type of ["mousedown", "touchstart"]) {
    element.addEventListener(type, (event) => event.stopPropagation(), { passive: true });
  }
  addEventListener("popstate", onpopstate);
  document.body.append(element);
  element.showModal();
  return { element, close, closed };
}

/**
 * @param {{title: string, message: Child, confirm?: string, danger?: boolean}} question
 * @returns {Promise<boolean>}
 */
export async function confirmDialog({ title, message, confirm = "OK", danger = false }) {
  const dialog = openDialog({
    title,
    body: h("div", null, message),
    actions: [
      button("Cancel", () => dialog.close(), { autofocus: danger }),
      button(confirm, () => dialog.close(true), { class: danger ? "lw-danger" : "lw-primary", autofocus: !danger }),
    ],
  });
  return Boolean(await dialog.closed);
}

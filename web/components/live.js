/** Blocks that keep themselves up to date, and the ways to order their refreshes. */

import { assign, button, fill, h, problem } from "./dom.js";

/** @import {Child, Props} from "./dom.js" */
/** @import {Host} from "./host.js" */

class Mounted extends HTMLElement {
  /** @type {((element: HTMLElement) => () => void) | undefined} */
  start;
  /** @type {(() => void) | undefined} */
  #stop;

  connectedCallback() {
    this.#stop = this.start?.(this);
  }

  disconnectedCallback() {
    this.#stop?.();
  }
}
if (!customElements.get("lw-mounted")) customElements.define("lw-mounted", Mounted);

/**
 * A block that runs `start` whenever it enters the page, and what `start` returned when it leaves.
 * @param {(element: HTMLElement) => () => void} start
 * @param {Props | null} [props]
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function mounted(start, props, ...children) {
  return assign(fill(Object.assign(new Mounted(), { start }), ...children), props);
}

/**
 * A block that shows what `render` makes, and renders again on every change for as long as it is in the page.
 * @param {Pick<Host, "onChange"> | null} source Null renders once.
 * @param {() => Promise<Child> | Child} render
 * @param {Props} [props]
 */
export function live(source, render, props) {
  const refresh = oneAtATime(async () => {
    try {
      const content = await render();
      // A button that is replaced between press and release loses its click.
      while (element.querySelector("button:active")) await new Promise((resume) => setTimeout(resume, 50));
      const hadFocus = element.contains(document.activeElement);
      fill(element, content);
      if (hadFocus && !element.contains(document.activeElement)) element.focus({ preventScroll: true });
    } catch (error) {
      fill(element, problem(error), h("div", null, button("Try again", refresh)));
    }
  });
  function start() {
    refresh();
    return source?.onChange(refresh) ?? (() => {});
  }
  const element = mounted(start, { class: "lw-stack", ...props }, loading());
  return element;
}

/**
 * A block that stays in place and is handed fresh data on every change. Unlike `live`, it can hold a form.
 * @template Data
 * @param {Pick<Host, "onChange">} host
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => void} show
 * @param {...Child} children Unseen until the first data is shown.
 */
export function liveContainer(host, load, show, ...children) {
  const status = h("div", { class: "lw-feedback lw-stack" }, loading());
  const content = h("div", { class: "lw-stack", hidden: true }, ...children);
  /** @type {() => Promise<void>} */
  const refresh = latestOnly(
    load,
    (data) => {
      show(data);
      content.hidden = false;
      fill(status);
    },
    (error) => fill(status, problem(error), h("div", null, button("Try again", refresh))),
  );
  function start() {
    refresh();
    return host.onChange(refresh);
  }
  return mounted(start, { class: "lw-stack" }, status, content);
}

const loading = () => h("p", { class: "lw-muted" }, "Loading…");

/**
 * Every call loads at once, and an answer that a later call has overtaken is dropped.
 * @template Data
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => unknown} show
 * @param {(error: unknown) => unknown} [fail]
 * @returns {() => Promise<void>}
 */
export function latestOnly(load, show, fail = reportError) {
  let latest = 0;
  return async () => {
    const turn = ++latest;
    try {
      const data = await load();
      if (turn === latest) show(data);
    } catch (error) {
      if (turn === latest) fail(error);
    }
  };
}

/**
 * Calls made while `work` runs become one more run after it, so a slow service is never asked twice at once.
 * @param {() => Promise<void>} work
 * @returns {() => Promise<void>}
 */
export function oneAtATime(work) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await work();
      }
    } finally {
      running = false;
    }
  };
}

/**
 * A source for `live` that fires when a control inside `element` is changed.
 * @param {HTMLElement} element
 * @returns {Pick<Host, "onChange">}
 */
export function changesOf(element) {
  return {
    onChange(listener) {
      element.addEventListener("change", listener);
      return () => element.removeEventListener("change", listener);
    },
  };
}

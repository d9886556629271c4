/** Building pages without markup: a string is always text. */

/** @import {Host, Level} from "./host.js" */

/**
 * @typedef {Node | string | number | false | null | undefined} Leaf
 * @typedef {Leaf | ReadonlyArray<Leaf | ReadonlyArray<Leaf | ReadonlyArray<Leaf>>>} Child
 * @typedef {Record<string, any>} Props
 * @typedef {ReadonlyArray<ReadonlyArray<string | number>>} Choices Pairs of value and label.
 */

/** Props that are set as properties, because the attribute of the same name holds only the default value. */
const PROPERTIES = new Set(["value", "checked", "selected", "indeterminate"]);

/**
 * An element. Props are attributes (`class`, `for`, `"aria-label"`, `disabled`), listeners (`onclick`), or `style`
 * as an object of CSS names. Props and children that are null or false are left out; `class` may be a list.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props | null} [props]
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, props, ...children) {
  // Children first: a select takes a value only once it has its options.
  return assign(fill(document.createElement(tag), ...children), props);
}

/**
 * Gives an element props, as `h` does.
 * @template {HTMLElement} E
 * @param {E} element
 * @param {Props | null} [props]
 */
export function assign(element, props) {
  for (const [name, value] of Object.entries(props ?? {})) {
    if (value === null || value === undefined) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2).toLowerCase(), value);
    else if (PROPERTIES.has(name)) Reflect.set(element, name, value);
    else if (name === "style") for (const rule of Object.entries(value)) element.style.setProperty(...rule);
    else if (name === "class") element.className = [value].flat(2).filter(Boolean).join(" ");
    else if (typeof value === "boolean" && !name.startsWith("aria-")) element.toggleAttribute(name, value);
    else element.setAttribute(name, value);
  }
  return element;
}

/**
 * Replaces an element's children. If the focus was on one with a `data-key`, its successor with that key gets it.
 * @template {Element} E
 * @param {E} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  const shown = children.flat(3).filter((child) => child || child === 0);
  element.replaceChildren(...shown.map((child) => (child instanceof Node ? child : String(child))));
  const successor = key && element.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
  return element;
}

/**
 * Gives `parent` these children without touching those that stay. If the focused one goes, `fallback` is focused.
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} children
 * @param {HTMLElement} fallback
 */
export function arrange(parent, children, fallback) {
  const hadFocus = parent.contains(document.activeElement);
  const wanted = new Set(/** @type {Element[]} */ (children));
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
  if (hadFocus && !parent.contains(document.activeElement)) fallback.focus({ preventScroll: true });
}

/**
 * @typedef {object} Remedies
 * @property {(error: any, chat?: string) => HTMLElement | null} buttonFor
 * @property {(error: any) => boolean} explain Shows an error with its button, or answers false if it has none.
 */

/** @type {Remedies | undefined} */
let remedies;

/** @param {Remedies} offered From now on, every error that is shown carries the button that these have for it. */
export function setRemedies(offered) {
  remedies = offered;
}

let lastId = 0;

export function uniqueId() {
  return `lw-${++lastId}`;
}

/**
 * @param {Child} label
 * @param {(event: MouseEvent) => unknown} onclick
 * @param {Props} [props] `class` may add `lw-primary`, `lw-danger` or `lw-quiet`.
 */
export function button(label, onclick, props) {
  return h("button", { type: "button", onclick, ...props, class: ["lw-button", props?.class] }, label);
}

/**
 * A button for work that takes time. It ignores clicks until the work ends, and reports a failure.
 * @param {Pick<Host, "notify">} host
 * @param {Child} label
 * @param {() => unknown} work
 * @param {Props} [props]
 */
export function action(host, label, work, props) {
  const element = button(label, () => busy(host, element, work), props);
  return element;
}

/**
 * Runs `work` for a control, once at a time. A failure shows in the control's dialog, or else as a notice.
 * @param {Pick<Host, "notify">} host
 * @param {HTMLElement} control
 * @param {() => unknown} work
 */
export async function busy(host, control, work) {
  if (control.hasAttribute("aria-busy")) return;
  control.setAttribute("aria-busy", "true"); // `disabled` would drop the keyboard's focus
  const slot = control.closest(".lw-dialog")?.querySelector(":scope > .lw-dialog-problem");
  slot?.replaceChildren();
  try {
    await work();
  } catch (error) {
    if (slot?.isConnected) fill(slot, problem(error));
    else if (!remedies?.explain(error)) host.notify(describe(error), "error");
  } finally {
    control.removeAttribute("aria-busy");
  }
}

/**
 * An error or one of the service's problems, with its hint, as a line of text.
 * @param {any} error
 */
export function describe(error) {
  return [error?.message ?? String(error), error?.hint].filter(Boolean).join(" ");
}

/**
 * An error or one of the service's problems, with its hint and the button that mends it, as a box.
 * @param {any} error
 * @param {Level} [level]
 * @param {string} [chat] The chat that it is about, if that may not be the open one.
 */
export function problem(error, level = "error", chat = undefined) {
  const remedy = remedies?.buttonFor(error, chat);
  return h(
    "div",
    { class: ["lw-problem", `lw-${level}`] },
    h("div", null, error?.message ?? String(error)),
    error?.hint && h("div", { class: "lw-muted" }, error.hint),
    remedy && h("div", { class: "lw-remedy" }, remedy),
  );
}

/**
 * A control with its label and help.
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Child} [help]
 */
export function field(label, control, help) {
  control.id ||= uniqueId();
  const caption = h("label", { for: control.id }, label);
  const note = help ? h("small", { id: uniqueId(), class: "lw-muted" }, help) : null;
  if (note) control.setAttribute("aria-describedby", note.id);
  return control.matches("[type=checkbox], [type=radio]")
    ? h("div", { class: "lw-field lw-check" }, control, caption, note)
    : h("div", { class: "lw-field" }, caption, control, note);
}

/**
 * @param {Choices} choices
 * @param {Props} [props]
 */
export function select(choices, props) {
  return h("select", { ...props, class: ["lw-input", props?.class] }, optionsOf(choices));
}

/**
 * Gives a select that outlives a refresh its fresh choices. What the user chose stays, if it is still among them.
 * @param {HTMLSelectElement} control
 * @param {Choices} choices
 */
export function withChoices(control, choices) {
  const chosen = control.value;
  fill(control, optionsOf(choices));
  if (choices.some(([value]) => String(value) === chosen)) control.value = chosen;
  return control;
}

/** @param {Choices} choices */
const optionsOf = (choices) => choices.map(([value, label]) => h("option", { value }, label));

/**
 * What to show where there is nothing yet: say what to do next.
 * @param {...Child} advice
 */
export function empty(...advice) {
  return h("div", { class: "lw-empty" }, ...advice);
}

/**
 * Offers a file to save.
 * @param {string} name
 * @param {Blob} content
 */
export function download(name, content) {
  const href = URL.createObjectURL(content);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

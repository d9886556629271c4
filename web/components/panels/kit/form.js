/** The one form behind every panel: a list of fields over a plain object of values. */

import { boundsAt } from "../../catalog.js";
import { arrange, fill, h } from "../../dom.js";

/** @import {Bounds, ModelBounds} from "../../catalog.js" */
/** @import {Child, Props} from "../../dom.js" */

/**
 * @typedef {Record<string, any>} Values
 * @typedef {string | string[]} Key A dotted path into the values, or its parts where one may hold a dot.
 * @typedef {readonly [value: any, label: string]} Option
 *
 * @typedef {object} Traits
 * @property {string} [help]
 * @property {boolean} [advanced]
 * @property {boolean} [chatOnly] A setting that makes no sense for all chats at once.
 * @property {boolean} [automatic] A setting that the extension fills in, so a chat's own is not the user's choice.
 * @property {null | "" | []} [blank] What an empty box stands for. Without this, it must be filled in.
 * @property {unknown} [unset] What it shows while it has no value of its own.
 * @property {readonly Option[]} [options]
 * @property {readonly string[]} [suggestions]
 * @property {Bounds} [bounds] What the service accepts. `withBounds` fills it in.
 * @property {Props} [props] For the control itself: `placeholder`, `rows` and so on.
 *
 * @typedef {(field: Field, value: any, set: (value: any) => void) => HTMLElement} Control
 * @typedef {Traits & {key: Key, label: string, control: Control}} Field
 * @typedef {ReadonlyArray<Field | false | null | undefined | "">} FieldList
 * @typedef {FieldList | ((values: Values) => FieldList)} Fields
 */

/** @param {Key} key */
const partsOf = (key) => (Array.isArray(key) ? key : key.split("."));

/** @type {(values: Values, key: Key) => any} */
export const valueAt = (values, key) =>
  partsOf(key).reduce((inner, part) => (inner && Object.hasOwn(inner, part) ? inner[part] : undefined), values);

/** @type {(values: Values, key: Key, value: unknown) => Values} */
export function withValue(values, key, value) {
  const [first, ...rest] = partsOf(key);
  return { ...values, [first]: rest.length ? withValue(valueAt(values, [first]) ?? {}, rest, value) : value };
}

/** @type {(fields: Fields, values: Values) => Field[]} */
export const fieldsFor = (fields, values) =>
  (typeof fields === "function" ? fields(values) : fields).flatMap((field) => field || []);

/**
 * Gives each field the bounds that the service's model has under its key.
 * @type {(model: ModelBounds | undefined, fields: Fields) => (values: Values) => Field[]}
 */
export const withBounds = (model, fields) => (values) =>
  fieldsFor(fields, values).map((field) => ({ bounds: boundsAt(model, partsOf(field.key)), ...field }));

export class Form {
  #simple = h("div", { class: "lw-stack" });
  #advanced = h("div", { class: "lw-stack" });
  #more = h("details", { class: "lw-more", hidden: true }, h("summary", null, "Advanced"), this.#advanced);
  element = h("div", { class: "lw-stack", oninput: () => this.#touch() }, this.#simple, this.#more);
  touched = false;
  /** @type {Values} */
  values = {};
  /** @type {Fields} */
  #fields = [];
  /** @type {Map<string, {shows: string, element: HTMLElement, mark: HTMLElement}>} */
  #rows = new Map();
  #hooks;

  /**
   * @param {object} [hooks]
   * @param {(field: Field, value: any, row: HTMLElement) => void} [hooks.onchange] The user has finished an edit.
   * @param {(field: Field) => Child} [hooks.mark] A note under a field.
   */
  constructor(hooks = {}) {
    this.#hooks = hooks;
  }

  /**
   * Redraws only the fields that changed, so a refresh never takes away what is being typed.
   * @param {Fields} fields
   * @param {Values} [values]
   */
  show(fields, values = this.values) {
    this.#fields = fields;
    this.values = values;
    const focused = this.element.contains(document.activeElement) ? document.activeElement : null;
    const rows = fieldsFor(fields, values).map((field) => ({ advanced: field.advanced, element: this.#row(field) }));
    /** @param {boolean} advanced */
    const among = (advanced) => rows.filter((row) => Boolean(row.advanced) === advanced).map((row) => row.element);
    arrange(this.#simple, among(false), this.element);
    arrange(this.#advanced, among(true), this.element);
    this.#more.hidden = !this.#advanced.hasChildNodes();
    if (focused instanceof HTMLElement && !focused.isConnected) {
      const successor = this.element.querySelector(`[data-key="${CSS.escape(focused.dataset.key ?? "")}"]`);
      if (successor instanceof HTMLElement) successor.focus();
    }
    return this;
  }

  /** Whether the form can be sent. It first takes in what is being typed: Enter, or a tap, may not end the edit. */
  finish() {
    const typing = this.element.querySelector("input:focus:not([type=checkbox]), textarea:focus");
    typing?.dispatchEvent(new Event("change"));
    return valid(this.element);
  }

  /**
   * Lets Enter in a one-line box press `button`.
   * @param {HTMLElement} button
   */
  submitsWith(button) {
    this.element.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.isComposing && event.target instanceof HTMLInputElement) button.click();
    });
    return button;
  }

  /** The values without those of fields that have been taken off the form. */
  get shown() {
    const fields = fieldsFor(this.#fields, this.values);
    return fields.reduce((kept, { key }) => withValue(kept, key, valueAt(this.values, key)), {});
  }

  /**
   * Rewrites a service error so that it names fields by their labels, not by their keys in the API.
   * @param {any} error
   */
  reworded(error) {
    return withFieldLabels(fieldsFor(this.#fields, this.values), error);
  }

  #touch() {
    this.touched = true;
  }

  /** @param {Field} field */
  #row(field) {
    const id = JSON.stringify(field.key);
    const value = valueAt(this.values, field.key);
    const shows = JSON.stringify([field, value]);
    let row = this.#rows.get(id);
    if (row?.shows !== shows) {
      const mark = h("div", { class: "lw-mark lw-row lw-muted" });
      const control = field.control(field, value ?? field.unset, (edited) => this.#edit(id, field, edited));
      row = { shows, mark, element: h("div", null, control, mark) };
      this.#rows.set(id, row);
    }
    // A button that is replaced between press and release loses its click.
    const mark = h("div", { class: row.mark.className }, this.#hooks.mark?.(field));
    if (!mark.isEqualNode(row.mark)) fill(row.mark, [...mark.childNodes]);
    return row.element;
  }

  /** @type {(id: string, field: Field, value: unknown) => void} */
  #edit = (id, field, value) => {
    const row = this.#rows.get(id);
    if (!row?.element.isConnected) return;
    row.shows = JSON.stringify([field, value]);
    this.#touch();
    this.show(this.#fields, withValue(this.values, field.key, value));
    this.#hooks.onchange?.(field, value, row.element);
  };
}

/**
 * Whether every control in `element` is filled in correctly. If not, the browser points at the first that is not.
 * @param {HTMLElement} element
 */
export function valid(element) {
  const wrong = /** @type {HTMLInputElement | null} */ (element.querySelector(":is(input, select, textarea):invalid"));
  wrong?.closest("details")?.setAttribute("open", "");
  return wrong?.reportValidity() ?? true;
}

/**
 * @param {Field[]} fields
 * @param {any} error
 */
function withFieldLabels(fields, error) {
  const sentences = (error.fields ?? []).map((/** @type {{path: string, message: string}} */ { path, message }) => {
    const field = fields.find(({ key }) =>
      `${path.replace(/^params\./, "")}.`.startsWith(`${partsOf(key).join(".")}.`),
    );
    return field && `“${field.label}” ${message}.`;
  });
  if (!sentences.length || !sentences.every(Boolean)) return error;
  return Object.assign(new Error(sentences.join(" ")), { code: error.code, hint: error.hint });
}

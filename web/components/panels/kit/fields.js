/** The kinds of field that a form can hold. */

import { inputProps, optionsAmong } from "../../catalog.js";
import { button, fill, h, field as labelled, select, uniqueId } from "../../dom.js";
import { sentenceCase } from "../../format.js";
import { Form } from "./form.js";

/** @import {Child, Props} from "../../dom.js" */
/** @import {Control, Field, FieldList, Fields, Key, Option, Traits, Values} from "./form.js" */

const LONG_LIST = 5;

/** @type {(control: Control) => (key: Key, label: string, traits?: Traits) => Field} */
const kind = (control) => (key, label, traits) => ({ key, label, control, ...traits });

/** @type {(control: Control) => (key: Key, label: string, options: readonly Option[], traits?: Traits) => Field} */
const kindWithOptions = (control) => (key, label, options, traits) => ({ key, label, control, options, ...traits });

/** @type {(field: Field) => Props} */
const propsOf = (field) => ({ "data-key": String(field.key), required: field.blank === undefined, ...field.props });

/**
 * @param {"input" | "textarea"} tag
 * @param {Props} props
 * @param {(text: string) => unknown} read
 * @returns {Control}
 */
const box = (tag, props, read) => (field, value, set) => {
  const suggested = field.suggestions?.map((text) => h("option", { value: text }));
  const list = suggested && h("datalist", { id: uniqueId() }, suggested);
  const onchange = () => set(control.value ? read(control.value) : (field.blank ?? null));
  // A browser silently cuts what is pasted past `maxlength`. In a long text or a key that would go unnoticed.
  const limits = ["text", "number"].includes(props.type) && inputProps(field.bounds);
  const control = h(tag, { ...props, ...limits, ...propsOf(field), list: list?.id, value: value ?? "", onchange });
  return h("div", null, labelled(field.label, control, field.help), list);
};

export const text = kind(box("input", { type: "text", autocomplete: "off" }, String));
export const secret = kind(box("input", { type: "password", autocomplete: "new-password" }, String));
export const longText = kind(box("textarea", { rows: 9 }, String));
export const number = kind(box("input", { type: "number" }, Number));

/** A list, typed with commas between its items. */
export const words = kind((field, value, set) => {
  const read = (/** @type {string} */ typed) => typed.split(/[,，、]/).flatMap((word) => word.trim() || []);
  return box("input", { type: "text" }, read)({ ...field, blank: [] }, value?.join(", "), set);
});

/** A list, typed one item a line. Spaces count. */
export const lines = kind((field, value, set) => {
  const read = (/** @type {string} */ typed) => typed.split("\n").filter(Boolean);
  return box("textarea", { rows: 3 }, read)({ ...field, blank: [] }, value?.join("\n"), set);
});

export const check = kind((field, value, set) => {
  const onchange = () => set(control.checked);
  const control = h("input", { type: "checkbox", "data-key": String(field.key), checked: Boolean(value), onchange });
  return labelled(field.label, control, field.help);
});

/**
 * A choice whose option has been deleted stays in sight, so that nothing takes its place unnoticed.
 * @type {(options: readonly Option[], chosen: any[]) => Option[]}
 */
const withMissing = (options, chosen) => [
  ...options,
  ...chosen
    .filter((value) => !options.some(([known]) => known === value))
    .map((value) => /** @type {Option} */ ([value, value === null ? "Choose…" : `${value} (missing)`])),
];

export const choice = kindWithOptions((field, value = null, set) => {
  const offered = optionsAmong(field.options ?? [], field.bounds?.choices, sentenceCase);
  const options = withMissing(offered, [value]);
  const unanswered = value === null && options.length > offered.length;
  // A required select is invalid only while it shows a first option whose value is empty.
  if (unanswered) options.unshift(...options.splice(-1));
  const pairs = options.map(([, label], index) => [unanswered && !index ? "" : index, label]);
  const control = select(pairs, { ...propsOf(field), onchange: () => set(options[control.selectedIndex][0]) });
  control.selectedIndex = options.findIndex(([known]) => known === value);
  return labelled(field.label, control, field.help);
});

/** Any number of the options. They keep the order in which they were ticked. */
export const choices = kindWithOptions((field, value, set) => {
  /** @type {any[]} */
  let chosen = value ?? [];
  const options = withMissing(field.options ?? [], chosen);
  const boxes = options.map(([one], index) => {
    const onchange = () => pick(boxes[index].checked ? [...chosen, one] : chosen.filter((other) => other !== one));
    return h("input", { type: "checkbox", "data-key": `${field.key}:${one}`, checked: chosen.includes(one), onchange });
  });
  /** @param {any[]} picked */
  function pick(picked) {
    chosen = picked;
    for (const [index, [one]] of options.entries()) boxes[index].checked = chosen.includes(one);
    set(chosen);
  }
  const all = button("All", () => pick(options.map(([one]) => one)), { class: "lw-quiet" });
  const none = button("None", () => pick([]), { class: "lw-quiet" });
  const list = options.map(([, label], index) => labelled(label, boxes[index]));
  return group(
    field,
    options.length > LONG_LIST && h("div", { class: "lw-row" }, all, none),
    h("div", { class: "lw-options lw-stack" }, list.length ? list : h("p", { class: "lw-muted" }, "None yet.")),
  );
});

/**
 * An ordered list whose items are each a small form.
 * @param {Key} key
 * @param {string} label
 * @param {object} spec
 * @param {Fields} [spec.fields]
 * @param {(item: Values) => Child} [spec.heading]
 * @param {(add: (items: Values[]) => void) => HTMLElement} spec.adder
 * @param {string} [spec.help]
 * @returns {Field}
 */
export function rows(key, label, { fields = [], heading, adder, help }) {
  /** @type {Control} */
  const control = (field, value, set) => {
    const list = h("ol", { class: "lw-list lw-stack" });
    const report = () => set(forms.map((form) => form.values));
    /** @type {(item: Values) => Form} */
    const formFor = (item) => new Form({ onchange: report }).show(fields, item);
    /** @type {Form[]} */
    let forms = (value ?? []).map(formFor);

    /** @param {Form[]} next */
    function rearrange(next) {
      forms = next;
      fill(list, forms.map(card));
      if (document.activeElement === document.body) add.focus(); // the focused row was removed
      report();
    }

    /** @type {(form: Form, index: number) => HTMLElement} */
    function card(form, index) {
      form.element.id ||= uniqueId();
      const others = forms.toSpliced(index, 1);
      /** @type {(sign: string, name: string, next: Form[]) => HTMLElement} */
      const tool = (sign, name, next) =>
        button(sign, () => rearrange(next), {
          class: "lw-quiet",
          "aria-label": name,
          "data-key": form.element.id + name,
        });
      const tools = [
        tool("↑", "Move up", others.toSpliced(Math.max(0, index - 1), 0, form)),
        tool("↓", "Move down", others.toSpliced(index + 1, 0, form)),
        tool("✕", "Remove", others),
      ];
      const title = h("div", { class: "lw-grow" }, heading?.(form.values) ?? `Row ${index + 1}`);
      return h("li", { class: "lw-card" }, h("div", { class: "lw-row" }, title, tools), form.element);
    }

    const add = adder((items) => rearrange([...forms, ...items.map(formFor)]));
    return group(field, fill(list, forms.map(card)), h("div", null, add));
  };
  return { key, label, help, control };
}

/** @type {(field: Field, ...children: Child[]) => HTMLElement} */
const group = ({ label, help }, ...children) =>
  h(
    "fieldset",
    { class: "lw-group lw-stack" },
    h("legend", null, label),
    help && h("small", { class: "lw-muted" }, help),
    ...children,
  );

/** @type {(...fields: FieldList) => FieldList} */
export const advanced = (...fields) => fields.map((field) => field && { ...field, advanced: true });

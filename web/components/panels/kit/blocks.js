/** The pieces that panels are laid out with. */

import { openDialog } from "../../dialog.js";
import { action, button, fill, h, problem } from "../../dom.js";
import { sentenceCase } from "../../format.js";
import { liveContainer } from "../../live.js";
import { Form } from "./form.js";

/** @import {Child} from "../../dom.js" */
/** @import {Host} from "../../host.js" */
/** @import {Fields, Values} from "./form.js" */

/** @type {(...children: Child[]) => HTMLElement} */
export const stack = (...children) => h("div", { class: "lw-stack" }, ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const row = (...children) => h("div", { class: "lw-row" }, ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const note = (...children) => h("p", { class: "lw-muted" }, ...children);

/** Text from a story or a model, with its line breaks and in its own direction. @param {string} text */
export const prose = (text) => h("p", { class: "lw-text", dir: "auto" }, text);

/** @param {Record<string, string>} values By name. */
export const pairs = (values) =>
  h(
    "dl",
    { class: "lw-pairs" },
    Object.entries(values).map(([name, value]) => [h("dt", null, sentenceCase(name)), h("dd", null, prose(value))]),
  );

/** @type {(label: string, level?: string) => HTMLElement} */
export const pill = (label, level) => h("span", { class: ["lw-pill", level && `lw-${level}`] }, label);

/** @type {(warnings: unknown[]) => HTMLElement[]} */
export const warningBoxes = (warnings) => warnings.map((warning) => problem(warning, "warning"));

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const section = (title, ...children) =>
  h("section", { class: "lw-panel-part lw-stack", "aria-label": title }, h("h3", null, title), ...children);

/** @type {(name: string, parts: {badges?: Child, text?: string, summary?: Child, actions?: Child}) => HTMLElement} */
export const itemCard = (name, { badges, text, summary, actions }) =>
  h(
    "li",
    { class: "lw-card lw-item lw-stack", "aria-label": name },
    row(h("strong", null, name), badges),
    text && prose(text),
    summary && h("div", { class: "lw-item lw-muted lw-stack" }, summary),
    actions && row(actions),
  );

/**
 * A form with one button. What `run` answers, or why it failed, is shown below.
 * @param {Host} host
 * @param {object} spec
 * @param {string} spec.label
 * @param {() => Promise<Fields>} spec.fields
 * @param {Values} [spec.values]
 * @param {(values: Values) => Promise<Child>} spec.run It is given the values of the fields that are on show.
 */
export function actionForm(host, { label, fields, values, run }) {
  const form = new Form().show([], values);
  const result = h("div", { class: "lw-feedback", role: "status" });
  async function submit() {
    fill(result);
    if (form.finish()) fill(result, await run(form.shown).catch((error) => problem(form.reworded(error))));
  }
  const go = row(form.submitsWith(action(host, label, submit, { class: "lw-primary" })));
  return liveContainer(host, fields, (fresh) => form.show(fresh), form.element, go, result);
}

/**
 * A form in a dialog, which stays open if `submit` fails or answers false.
 * @param {Host} host
 * @param {object} spec
 * @param {string} spec.title
 * @param {Fields} spec.fields
 * @param {Values} spec.values
 * @param {(values: Values) => unknown} spec.submit
 * @param {string} [spec.confirm]
 * @param {boolean} [spec.danger]
 * @param {(form: Form) => Child} [spec.below]
 */
export function formDialog(host, { title, fields, values, submit, confirm = "Save", danger, below }) {
  const form = new Form().show(fields, values);
  async function send() {
    try {
      if (form.finish() && (await submit(form.values)) !== false) dialog.close();
    } catch (error) {
      throw form.reworded(error);
    }
  }
  const dialog = openDialog({
    title,
    body: [form.element, stack(below?.(form))],
    actions: [
      button("Cancel", () => dialog.close()),
      form.submitsWith(action(host, confirm, send, { class: danger ? "lw-danger" : "lw-primary" })),
    ],
    unsaved: () => form.touched,
  });
  /** @type {HTMLElement | null} */ (form.element.querySelector("input, select, textarea"))?.focus();
}

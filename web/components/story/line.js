/** One line of the story. A tap shows what can be done to it, and every change is made where it stands. */

import { action, busy, button, describe, field, fill, h, problem } from "../dom.js";
import { joinWithDots, messageRange } from "../format.js";
import { sourceButton } from "../living/source.js";

/**
 * @import {Child} from "../dom.js"
 * @import {Line, Story} from "./story.js"
 */

const PAGE = 30;
const NAMED_BY = 60;
const CHARACTERS_A_ROW = 40;
const MOST_ROWS = 10;

/**
 * A list of lines, of which a long one shows its beginning first.
 * @param {Story} story
 * @param {Line[]} lines
 * @param {string} [look]
 */
export function lineList(story, lines, look) {
  const list = h("ul", { class: ["lw-list lw-lines", look] });
  const more = button("Show more", () => {
    const first = list.children.length;
    extend(first + PAGE);
    list.children[first].querySelector("button")?.focus();
  });
  /** @param {number} count */
  function extend(count) {
    list.append(...lines.slice(list.children.length, count).map((line) => lineItem(story, line)));
    more.hidden = list.children.length === lines.length;
  }
  extend(
    PAGE +
      Math.max(
        0,
        lines.findIndex(({ id }) => id === story.openLine),
      ),
  );
  return h("div", { class: "lw-stack" }, list, more);
}

/** @type {(story: Story, line: Line) => HTMLElement} */
function lineItem(story, line) {
  const pin = line.pinned && (line.is_thread ? "Pinned: goes on in later chats" : "Pinned: always remembered");
  const notes = joinWithDots(pin, ...line.notes);
  const words = h(
    "div",
    { class: "lw-line-words", onclick: () => getSelection()?.isCollapsed && toggle() },
    line.title && h("strong", { dir: "auto" }, line.title),
    h("p", { class: "lw-text", dir: "auto" }, line.text),
    notes && h("p", { class: "lw-muted" }, notes),
  );
  const opener = button("⋯", toggle, {
    class: "lw-quiet lw-line-opener",
    "aria-label": `Options for: ${(line.title || line.text).slice(0, NAMED_BY)}`,
    "data-key": `line ${line.id}`,
  });
  const below = h("div", { class: "lw-line-tools" });
  const item = h("li", { class: ["lw-line", line.pinned && "lw-pinned"] }, words, opener, below);

  /** @param {Child} content */
  function show(content) {
    fill(below, content);
    opener.ariaExpanded = String(Boolean(content));
  }

  function toggle() {
    const opening = opener.ariaExpanded !== "true";
    story.openLine = opening ? line.id : null;
    show(opening && tools(story, line, openForm));
    if (!opening) story.setView(); // a refresh waits while a form is open
  }

  /** @type {OpenForm} */
  function openForm(controls, confirm, submit) {
    function close() {
      show(tools(story, line, openForm));
      opener.focus();
      story.setView();
    }
    const form = inlineForm(story, controls, confirm, () => submit().then(close), close);
    show(form);
    /** @type {HTMLElement | null} */ (form.querySelector("input, textarea"))?.focus();
  }

  show(story.openLine === line.id && tools(story, line, openForm));
  return item;
}

/** @typedef {(controls: Child, confirm: string, submit: () => Promise<void>) => void} OpenForm */

/** @type {(story: Story, line: Line, openForm: OpenForm) => HTMLElement} */
function tools(story, line, openForm) {
  /** @type {(ability: string, label: string, work: () => unknown) => HTMLElement | false} */
  const tool = (ability, label, work) =>
    line.can.includes(ability) && action(story.host, label, work, { "data-key": `${ability} ${line.id}` });
  /** @type {(name: string, message: string) => () => Promise<void>} */
  const undoably = (name, message) => async () => {
    await story.change(line, { [name]: true });
    story.openLine = null;
    story.report(message, () => story.change(line, { [name]: false }));
  };
  const [ending, ended] = line.is_thread ? ["Settled", "Marked as settled."] : ["No longer so", "Moved to the past."];
  return h(
    "div",
    { class: "lw-row" },
    tool("correct", "Correct", () => correct(story, line, openForm)),
    tool("pin", line.pinned ? "Unpin" : "Pin", () => story.change(line, { pinned: !line.pinned })),
    tool("secret", line.secret_to.length ? "Who knows" : "Make secret", () => chooseKnowers(story, line, openForm)),
    tool("end", ending, undoably("ended", ended)),
    tool("delete", "Delete", undoably("deleted", "Deleted.")),
    line.source
      ? sourceButton(story, line.source, `Go to ${messageRange(line.source)}`)
      : h("span", { class: "lw-muted" }, "Not from a message of this chat"),
  );
}

/** @type {(story: Story, line: Line, openForm: OpenForm) => void} */
function correct(story, line, openForm) {
  const parts = line.parts.length ? line.parts : [{ name: "text", label: "Text", value: line.text }];
  const boxes = parts.map(({ value }) => {
    const rows = Math.min(MOST_ROWS, Math.ceil((value.length + 1) / CHARACTERS_A_ROW));
    return h("textarea", { value, rows, dir: "auto" });
  });
  async function submit() {
    // Only what was changed is sent, so that whatever was learnt while the form was open stays.
    const changed = parts.flatMap(({ name, value }, at) =>
      boxes[at].value === value ? [] : [[name, boxes[at].value]],
    );
    if (changed.length) await story.change(line, { parts: Object.fromEntries(changed) });
  }
  openForm(
    parts.map(({ label }, at) => field(label, boxes[at])),
    "Save",
    submit,
  );
}

/** @type {(story: Story, line: Line, openForm: OpenForm) => void} */
function chooseKnowers(story, line, openForm) {
  const names = [...new Set([...story.people, ...line.secret_to])];
  const boxes = names.map((name) => h("input", { type: "checkbox", checked: line.secret_to.includes(name) }));
  async function submit() {
    const secret_to = names.filter((_, at) => boxes[at].checked);
    if (!secret_to.length && !line.secret_to.length) throw new Error("Tick at least one person who knows it.");
    await story.change(line, { secret_to });
    if (secret_to.length && !story.spoilers) story.report("It is a secret now, so it shows only with the spoilers.");
  }
  const controls = h(
    "fieldset",
    { class: "lw-knowers" },
    h("legend", null, "Who knows this? No other character is told."),
    names.map((name, at) => h("label", { dir: "auto" }, boxes[at], name)),
  );
  const help = line.secret_to.length > 0 && h("p", { class: "lw-muted" }, "Tick nobody if it is no secret any more.");
  openForm([controls, help], "Save", submit);
}

/** @type {(story: Story, controls: Child, confirm: string, submit: () => Promise<void>, cancel: () => void) => HTMLElement} */
function inlineForm(story, controls, confirm, submit, cancel) {
  const failure = h("div", { role: "alert" });
  const save = h("button", { class: "lw-button lw-primary" }, confirm);
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    busy(story.host, save, () => submit().catch((error) => fill(failure, problem(describe(error)))));
  }
  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key !== "Escape" || event.isComposing) return;
    event.preventDefault(); // or the dialog around the screen would close
    event.stopPropagation();
    cancel();
  }
  const buttons = h("div", { class: "lw-row" }, save, button("Cancel", cancel));
  return h("form", { class: "lw-stack lw-line-form", onsubmit, onkeydown }, controls, failure, buttons);
}

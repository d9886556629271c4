/** The one box that searches the story or asks the model about it. */

import { answerCard, ask } from "../context/ask.js";
import { action, button, empty, fill, h } from "../dom.js";
import { Memory } from "../living/memory.js";
import { lineList } from "./line.js";

/** @import {Line, Story} from "./story.js" */

const LONGEST_QUESTION = 2000;

/**
 * @param {Story} story
 * @param {(q: string) => void} search It is given nothing when the box is emptied.
 */
export function searchBox(story, search) {
  const answer = h("div", { class: "lw-stack", role: "status" });
  const words = h("input", {
    type: "search",
    class: "lw-input",
    dir: "auto",
    enterkeyhint: "search",
    maxlength: LONGEST_QUESTION,
    "aria-label": "Search or ask",
    placeholder: "Search or ask",
    oninput: () => words.value || clear(),
  });

  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    fill(answer);
    search(words.value.trim());
  }

  async function askTheModel() {
    const question = words.value.trim();
    if (!question) return words.focus();
    fill(answer);
    search(question); // its hits are there to read, and to correct, while the model answers
    const result = await ask(story, question);
    if (result && words.value) fill(answer, answerCard(new Memory(story.host, story.chat), question, result));
  }

  function clear() {
    words.value = "";
    words.focus();
    fill(answer);
    search("");
  }

  const form = h(
    "form",
    { class: "lw-story-search", role: "search", onsubmit },
    words,
    h("button", { class: "lw-button" }, "Search"),
    action(story.host, "Ask", askTheModel, { title: "It costs one model call" }),
  );
  return { element: h("div", { class: "lw-stack" }, form, answer), clear };
}

/** @type {(story: Story, found: Line[], clear: () => void) => HTMLElement} */
export const resultsView = (story, found, clear) =>
  h(
    "section",
    { class: "lw-stack", "aria-label": "Results" },
    h("div", null, button("‹ Back to the story", clear, { "data-key": "back" })),
    found.length ? lineList(story, found) : empty("Nothing matches. Try a name, or other words."),
  );

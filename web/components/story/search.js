/** The one box that searches the story. */

import { button, empty, h } from "../dom.js";
import { lineList } from "./line.js";

/** @import {Line, Story} from "./story.js" */

/** @param {(q: string) => void} search It is given nothing when the box is emptied. */
export function searchBox(search) {
  const words = h("input", {
    type: "search",
    class: "lw-input",
    dir: "auto",
    enterkeyhint: "search",
    "aria-label": "Search the story",
    placeholder: "Search the story",
    oninput: () => words.value || search(""),
  });
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    search(words.value.trim());
  }
  const submit = h("button", { class: "lw-button" }, "Search");
  const element = h("form", { class: "lw-story-search", role: "search", onsubmit }, words, submit);
  function clear() {
    words.value = "";
    words.focus();
    search("");
  }
  return { element, clear };
}

/** @type {(story: Story, found: Line[], clear: () => void) => HTMLElement} */
export const resultsView = (story, found, clear) =>
  h(
    "section",
    { class: "lw-stack", "aria-label": "Results" },
    h("div", null, button("‹ Back to the story", clear, { "data-key": "back" })),
    found.length ? lineList(story, found) : empty("Nothing matches. Try a name, or other words."),
  );

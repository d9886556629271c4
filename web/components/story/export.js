/** Saving the story bible as a file. */

import { openDialog } from "../dialog.js";
import { action, field, h } from "../dom.js";

/** @param {import("./story.js").Story} story */
export function openExport(story) {
  const spoilers = h("input", { type: "checkbox" });
  /** @type {(label: string, format: "markdown" | "html", look?: string) => HTMLElement} */
  const saver = (label, format, look) =>
    action(story.host, label, () => story.save(format, spoilers.checked).then(dialog.close), { class: look });
  const dialog = openDialog({
    title: "Save the story bible",
    body: [
      h("p", null, "One file with everything on this screen and your inline summaries, to read, print or share."),
      field("Include secrets and other spoilers", spoilers),
    ],
    actions: [saver("Save as Markdown", "markdown"), saver("Save as a web page", "html", "lw-primary")],
  });
  dialog.element.classList.add("lw-roomy");
}

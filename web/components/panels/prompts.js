/** The prompts that a model is given, built in and the user's own. */

import { field, fill, h, select } from "../dom.js";
import { stack } from "./kit/blocks.js";
import { collectionEditor } from "./kit/collection.js";
import { longText, text } from "./kit/fields.js";

/** @import {Host} from "../host.js" */

const LIBRARIES = [
  {
    label: "Memory styles",
    route: "/prompts/memory",
    help: "Say what a memory should hold. The scene and the shape of the reply are added for you.",
  },
  {
    label: "Groups and characters",
    route: "/prompts/group",
    help: "Say what the group's version of a scene should hold, or one character's.",
  },
  {
    label: "Consolidation",
    route: "/prompts/consolidation",
    help: "Say how memories should be grouped and condensed. They and the shape of the reply are added for you.",
  },
  {
    label: "Topical Clips",
    route: "/prompts/topical-clip",
    help: "It must hold {{SOURCE_MEMORIES}}, where the memories go. The built-in one shows the other placeholders.",
  },
  {
    label: "Compaction",
    route: "/prompts/compaction",
    help: "It must hold {{ENTRY_CONTENT}}, where the entry goes. The built-in one shows the other placeholders.",
  },
];

/** @param {Host} host */
export function promptsPanel(host) {
  const list = stack();
  const show = () => fill(list, editor(host, LIBRARIES[picker.selectedIndex]));
  const labels = LIBRARIES.map(({ route, label }) => [route, label]);
  const picker = select(labels, { onchange: show });
  return stack(field("Prompts for", picker), show());
}

/** @type {(host: Host, library: {route: string, help: string}) => HTMLElement} */
const editor = (host, { route, help }) =>
  collectionEditor(host, {
    route,
    model: "prompt",
    noun: "prompt",
    blank: {},
    fields: () => [text("name", "Name"), longText("text", "Prompt", { help, props: { rows: 14 } })],
    summary: (prompt) => h("div", { class: "lw-clamp" }, prompt.text),
  });

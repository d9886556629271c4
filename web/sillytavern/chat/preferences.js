/** Which of the controls the user wants to see, and how many seconds a reply may wait for its context. */

import { field, h, select } from "../../components/dom.js";
import { count } from "../../components/format.js";
import { emitter } from "../../components/host.js";
import { context } from "../tavern-api.js";

/** @typedef {{boundary: "off" | "divider" | "button" | "both", clipButton: boolean, contextWait: number}} Preferences */

/** @type {Preferences} */
const DEFAULTS = { boundary: "both", clipButton: true, contextWait: 3 };
const BOUNDARY_CHOICES = [
  ["both", "Divider and jump button"],
  ["divider", "Divider"],
  ["button", "Jump button"],
  ["off", "Nothing"],
];
const WAITS = [1, 3, 10, 30].map((seconds) => [String(seconds), count(seconds, "second")]);

const changes = emitter();
export const onPreferences = changes.subscribe;

/** @returns {Preferences} */
export const preferences = () => ({ ...DEFAULTS, ...context().extensionSettings.lorewright_chat });

/** @param {Record<string, unknown>} choices */
function prefer(choices) {
  context().extensionSettings.lorewright_chat = { ...preferences(), ...choices };
  context().saveSettingsDebounced();
  changes.emit();
}

export function chatControlsPanel() {
  const boundary = select(BOUNDARY_CHOICES, {
    value: preferences().boundary,
    onchange: () => prefer({ boundary: boundary.value }),
  });
  const clipButton = h("input", {
    type: "checkbox",
    checked: preferences().clipButton,
    onchange: () => prefer({ clipButton: clipButton.checked }),
  });
  const contextWait = select(WAITS, {
    value: String(preferences().contextWait),
    onchange: () => prefer({ contextWait: Number(contextWait.value) }),
  });
  return h(
    "div",
    { class: "lw-stack" },
    field("Show where memories end with", boundary),
    field("Show the Clip button when I select text", clipButton),
    field("Let a reply wait for living memory up to", contextWait, "After that it uses what was last received."),
  );
}

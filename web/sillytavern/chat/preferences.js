/** Which of the controls the user wants to see. */

import { field, h, select } from "../../components/dom.js";
import { emitter } from "../../components/host.js";
import { context } from "../program.js";

/** @typedef {{boundary: "off" | "divider" | "button" | "both", clipButton: boolean}} Preferences */

/** @type {Preferences} */
const DEFAULTS = { boundary: "both", clipButton: true };
const BOUNDARY_CHOICES = [
  ["both", "Divider and jump button"],
  ["divider", "Divider"],
  ["button", "Jump button"],
  ["off", "Nothing"],
];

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
  return h(
    "div",
    { class: "lw-stack" },
    field("Show where memories end with", boundary),
    field("Show the Clip button when I select text", clipButton),
  );
}

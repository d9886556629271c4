/** The extension's items in the wand menu. */

import { h } from "../../components/dom.js";
import { openLiving, openPanels, openStory } from "./panels.js";

/** @param {import("./drawer.js").Drawer} drawer */
export function installWandItems(drawer) {
  const items = [
    item("Lorewright", "fa-feather-pointed", openStory),
    item("Memory and settings", "fa-sliders", openPanels),
    item("Living memory", "fa-brain", openLiving),
    item("Lorewright jobs", "fa-list-check", drawer.open),
  ];
  document.getElementById("extensionsMenu")?.append(h("div", { id: "lw-wand", class: "extension_container" }, items));
}

/**
 * SillyTavern makes Enter click whatever is `interactable`.
 * @param {string} label
 * @param {string} icon
 * @param {() => void} onclick
 */
function item(label, icon, onclick) {
  return h(
    "div",
    { class: "list-group-item flex-container flexGap5 interactable", role: "button", tabindex: 0, onclick },
    h("div", { class: ["fa-solid extensionsMenuExtensionButton", icon], "aria-hidden": true }),
    h("span", null, label),
  );
}

/** The extension's block under SillyTavern's Extensions. */

import { action, button, fill, h } from "../../components/dom.js";
import { disclosure } from "../../components/panels/kit/lazy.js";
import { rememberSwitch } from "../../components/remember.js";
import { chatControlsPanel } from "../chat/index.js";
import { charactersInSmartMemory, importSmartMemory } from "../living/smart-memory.js";
import { session } from "../session.js";
import { pairingForm } from "./pairing-form.js";
import { lorebookSharing, openLiving, openPanels, openStory } from "./panels.js";
import { statusLine } from "./status.js";

/** @param {import("./drawer.js").Drawer} drawer */
export function installSettings(drawer) {
  function showJobs() {
    const toggle = document.querySelector("#extensions-settings-button > .drawer-toggle");
    if (toggle instanceof HTMLElement) toggle.click(); // the Extensions drawer covers the chat
    drawer.open();
  }
  const content = h(
    "div",
    { class: "lw-root lw-stack" },
    statusLine(),
    switchOnceConnected(),
    pairingForm(),
    h(
      "div",
      { class: "lw-row" },
      button("Story", openStory, { class: "lw-primary" }),
      button("Memory and settings", openPanels),
      button("Living memory", openLiving),
      button("Jobs", showJobs),
      charactersInSmartMemory().length > 0 &&
        action(session, "Import from Smart Memory", () => importSmartMemory(session)),
    ),
    disclosure("In the chat", chatControlsPanel),
    disclosure("Other lorebooks", lorebookSharing),
  );
  const header = h(
    "div",
    { class: "inline-drawer-toggle inline-drawer-header" },
    h("b", null, "Lorewright"),
    h("div", { class: "inline-drawer-icon fa-solid fa-circle-chevron-down down" }),
  );
  const block = h("div", { class: "inline-drawer" }, header, h("div", { class: "inline-drawer-content" }, content));
  document.getElementById("extensions_settings2")?.append(h("div", { id: "lw-settings" }, block));
}

/** The block is always in the page, so the switch is there, and asks the service, only while it can be seen. */
function switchOnceConnected() {
  const slot = h("div");
  let inView = false;
  function draw() {
    const wanted = inView && session.connected;
    if (wanted !== slot.hasChildNodes()) fill(slot, wanted && rememberSwitch(session));
  }
  new ResizeObserver(() => {
    inView = slot.offsetWidth > 0;
    draw();
  }).observe(slot);
  session.onStatus(draw);
  return slot;
}

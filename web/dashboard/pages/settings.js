/** The same panels that SillyTavern shows. */

import { h } from "../../components/dom.js";
import { PANELS, panelsView } from "../../components/panels/index.js";
import { chatFilter, heading } from "../parts.js";

/** @type {import("../shell.js").Page} */
export function profilesPage(host) {
  return [heading("Profiles"), PANELS.find(({ id }) => id === "profiles")?.render(host)];
}

/** @type {import("../shell.js").Page} */
export function settingsPage(host, { chat }) {
  const note =
    !chat && h("p", { class: "lw-muted" }, "These apply to every chat. Choose a chat for its own settings and tools.");
  return [heading("Settings", chatFilter(host)), note, panelsView(host)];
}

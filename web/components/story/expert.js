/** The way from a story to the expert screens, each of which is one step away. */

import { openDialog } from "../dialog.js";
import { button } from "../dom.js";
import { jobsDrawer } from "../jobs/drawer.js";
import { PANELS, panelsView } from "../panels/index.js";

/** @import {Host} from "../host.js" */

/** @type {(host: Host, id: string) => import("../dialog.js").Dialog} */
export function openPanel(host, id) {
  const [{ title, render }] = PANELS.filter((panel) => panel.id === id);
  return openDialog({ title, wide: true, body: render(host) });
}

/** @type {(host: Host, ids: string[]) => HTMLElement[]} */
export const panelButtons = (host, ids) =>
  ids
    .flatMap((id) => PANELS.filter((one) => one.id === id))
    .map(({ id, title }) => button(title, () => openPanel(host, id)));

/** @param {Host} host */
export const expertButtons = (host) => [
  button("Jobs", () => openDialog({ title: "Jobs", wide: true, body: jobsDrawer(host) })),
  ...panelButtons(host, ["living", "book", "consolidation", "side-prompts"]),
  button("All settings", () => openDialog({ title: "Memory and settings", wide: true, body: panelsView(host) })),
];

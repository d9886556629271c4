/** The floating Active Cast drawer, where the user says who is in the Narrator's next reply. */

import { openDialog } from "../../components/dialog.js";
import { button, field, fill, h } from "../../components/dom.js";
import { castPanel } from "../../components/panels/cast/cast.js";
import { makeDraggable } from "../chat/draggable.js";
import { deviceStore, on } from "../tavern-api.js";
import { activeCast, castChanges, castIn, chooseCast, isNarrated } from "./state.js";

/** @import {Host} from "../../components/host.js" */
/** @import {Member} from "./state.js" */

const OPEN_KEY = "active-cast-open";

/** @param {Host} host */
export function installCastDrawer(host) {
  const tally = h("span", { class: "lw-pill lw-info" });
  const handle = h(
    "button",
    { type: "button", class: "lw-cast-handle", "aria-controls": "lw-cast-list" },
    h("i", { class: "fa-solid fa-masks-theater", "aria-hidden": true }),
    "Active Cast",
    tally,
  );
  const list = h("div", { id: "lw-cast-list", class: "lw-stack" });
  const drawer = h("section", { id: "lw-cast", class: "lw-root", "aria-label": "Active Cast" }, handle, list);

  /** @param {boolean} open */
  function unfold(open) {
    list.hidden = !open;
    handle.ariaExpanded = String(open);
  }

  function toggle() {
    unfold(Boolean(list.hidden));
    deviceStore.set(OPEN_KEY, !list.hidden);
  }

  function manage() {
    openDialog({ title: "Characters and books", body: castPanel(host) });
  }

  let drawn = "";
  function draw() {
    const members = castIn()?.members.filter(({ retired }) => !retired) ?? [];
    const active = activeCast();
    drawer.hidden = !isNarrated();
    tally.textContent = `${active.length} of ${members.length}`;
    handle.title = members.flatMap(({ id, name }) => (active.includes(id) ? name : [])).join(", ") || "Nobody";
    // A box that is replaced between press and release loses its click.
    const outline = JSON.stringify(members.map(({ id, name }) => [id, name]));
    if (outline !== drawn) fill(list, members.map(memberBox), button("Manage cast", manage, { class: "lw-quiet" }));
    drawn = outline;
    for (const box of list.querySelectorAll("input")) box.checked = active.includes(box.value);
  }

  makeDraggable(handle, "active-cast", toggle, drawer);
  unfold(true);
  deviceStore.get(OPEN_KEY).then((open) => unfold(open ?? true));
  document.getElementById("sheld")?.append(drawer);
  castChanges.subscribe(draw);
  on(["CHAT_CHANGED"], draw);
  draw();
}

/** @param {Member} member */
function memberBox({ id, name }) {
  const onchange = () => chooseCast([...activeCast().filter((other) => other !== id), ...(box.checked ? [id] : [])]);
  const box = h("input", { type: "checkbox", value: id, "data-key": id, onchange });
  return field(name, box);
}

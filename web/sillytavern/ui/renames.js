/** The open chat's offers to change a name in memory. They stand above the message box until they are answered. */

import { fill, h } from "../../components/dom.js";
import { renameOffers } from "../../components/rename-offer.js";
import { session } from "../session.js";

export function installRenameOffers() {
  const element = h("div", { id: "lw-renames", class: "lw-root" });
  let drawn = "";
  session.onChange(() => {
    const view = session.connected ? session.state() : null;
    const wanted = JSON.stringify([view?.id, view?.renames]);
    if (wanted !== drawn) fill(element, view && renameOffers(session, view));
    drawn = wanted;
  });
  document.getElementById("form_sheld")?.before(element);
}

/** The offer to turn living memory on. It stands above the message box until it is answered, once for a workspace. */

import { action, button, fill, h } from "../../components/dom.js";
import { count } from "../../components/format.js";
import { ownSettings, saveOwnSettings } from "../tavern-api.js";
import { charactersInSmartMemory, importSmartMemory } from "./smart-memory.js";

/** @import {Session} from "../chat/index.js" */

const WHAT_IT_IS =
  "Living memory keeps track of facts, relationships and open threads, and brings them into every reply, " +
  "also in a new chat that continues the story. It costs a model call every few replies.";

/** @param {Session} session */
export function installOffer(session) {
  const element = h("div", { id: "lw-offer", class: "lw-root" });
  const workspace = () => session.pairing?.workspace;

  function draw() {
    const settings = session.state()?.settings;
    const hasNews = settings && (!settings.living.enabled || charactersInSmartMemory().length > 0);
    const wanted = Boolean(hasNews && session.connected && ownSettings().offeredTo !== workspace());
    if (wanted !== element.hasChildNodes()) fill(element, wanted && offer(session, answered));
  }

  function answered() {
    saveOwnSettings({ offeredTo: workspace() });
    session.changed();
  }

  session.onChange(draw);
  document.getElementById("form_sheld")?.before(element);
}

/** @type {(session: Session, answered: () => void) => HTMLElement} */
function offer(session, answered) {
  const known = charactersInSmartMemory().length;
  async function accept() {
    if (known) await importSmartMemory(session);
    await session.client.patch("/settings", { living: { enabled: true } });
    session.notify("Living memory is on. To read a chat's past, press Memorize Chat under Living memory.", "success");
    answered();
  }
  function decline() {
    session.notify("You can turn it on later under Living memory, in the wand menu.");
    answered();
  }
  const takeover = known > 0 && ` What Smart Memory knows of ${count(known, "character")} comes along, at no cost.`;
  return h(
    "section",
    { class: "lw-card lw-stack", "aria-label": "Turn on living memory?" },
    h("p", null, h("strong", null, "Turn on living memory? "), WHAT_IT_IS, takeover),
    h(
      "div",
      { class: "lw-row" },
      action(session, known ? "Import and turn on" : "Turn on", accept, { class: "lw-primary" }),
      button("No, thanks", decline),
    ),
  );
}

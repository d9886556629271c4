/** The questions above the message box: "Remember my stories", once for a workspace, and then an old chat's past. */

import { path } from "../../components/client.js";
import { action, button, fill, h } from "../../components/dom.js";
import { count } from "../../components/format.js";
import { backlogQuestion, readsThePast } from "../../components/jobs/backlog.js";
import { latestOnly } from "../../components/live.js";
import { costText, REMEMBER, rememberAllChats, WHAT_IT_DOES } from "../../components/remember.js";
import { ownSettings, saveOwnSettings } from "../tavern-api.js";
import { charactersInSmartMemory, importSmartMemory } from "./smart-memory.js";

/**
 * @import {Session} from "../chat/index.js"
 * @import {LikelyCost} from "../../components/remember.js"
 */

/** @param {Session} session */
export function installOffer(session) {
  const element = h("div", { id: "lw-offer", class: "lw-root" });
  const workspace = () => session.pairing?.workspace;
  let drawn = "null";

  async function load() {
    const view = session.connected ? session.state() : null;
    if (!view) return null;
    const hasNews = view.settings.remember === null || charactersInSmartMemory().length > 0;
    if (hasNews && ownSettings().offeredTo !== workspace()) {
      return { likely: (await session.client.get(path`/chats/${view.id}/remember`)).likely };
    }
    const { backlog } = view.automation;
    return backlog && readsThePast(backlog) && !backlog.declined ? { chat: view.id, backlog } : null;
  }

  /** @param {Awaited<ReturnType<typeof load>>} found */
  function show(found) {
    const wanted = JSON.stringify(found);
    if (wanted === drawn) return;
    drawn = wanted;
    fill(
      element,
      found?.chat
        ? backlogQuestion(session, found.chat, found.backlog)
        : found && offer(session, found.likely, answered),
    );
  }

  function answered() {
    saveOwnSettings({ offeredTo: workspace() });
    session.changed();
  }

  session.onChange(latestOnly(load, show, () => show(null)));
  document.getElementById("form_sheld")?.before(element);
}

/** @type {(session: Session, likely: LikelyCost, answered: () => void) => HTMLElement} */
function offer(session, likely, answered) {
  const known = charactersInSmartMemory().length;
  async function accept() {
    if (known) await importSmartMemory(session);
    await rememberAllChats(session, true);
    session.notify("Your stories are remembered from now on.", "success");
    answered();
  }
  function decline() {
    session.notify("You can turn it on later under Extensions, Lorewright.");
    answered();
  }
  const takeover = known > 0 && ` What Smart Memory knows of ${count(known, "character")} comes along, at no cost.`;
  return h(
    "section",
    { class: "lw-card lw-stack", "aria-label": `${REMEMBER}?` },
    h("p", null, WHAT_IT_DOES, takeover),
    h("p", { class: "lw-muted" }, costText(likely)),
    h(
      "div",
      { class: "lw-row" },
      action(session, REMEMBER, accept, { class: "lw-primary" }),
      button("No, thanks", decline),
    ),
  );
}

/** Asking whether messages that the user hid may be recalled. The answer holds for the whole workspace. */

import { action, fill, h } from "../../components/dom.js";
import { count } from "../../components/format.js";

/** @import {Session} from "../chat/index.js" */

const TITLE = "Recall hidden messages?";
const element = h("div", { id: "lw-hidden-offer", class: "lw-root" });

/** @param {Session} session */
export function installHiddenOffer(session) {
  session.onChange(() => isUndecided(session) || fill(element));
  document.getElementById("form_sheld")?.before(element);
}

/** @param {Session} session */
const isUndecided = (session) => session.state()?.settings.context.recall.include_hidden === null;

/**
 * Puts the question above the message box, where it stays until it is answered or the chat is left.
 * @param {Session} session
 * @param {number} hidden How many such messages the turn's recall left out.
 */
export function offerHiddenRecall(session, hidden) {
  if (!hidden || !isUndecided(session) || element.hasChildNodes()) return;
  /** @param {boolean} include_hidden */
  const answer = (include_hidden) => async () => {
    await session.client.patch("/settings", { context: { recall: { include_hidden } } });
    fill(element);
    session.notify("You can change this under Living memory, Settings, Recall.");
    session.changed();
  };
  const question =
    `You have hidden ${count(hidden, "message")} in this story. May memory quote hidden messages when they matter? ` +
    "Say yes if you hide messages to save tokens, and no if you hide what should not have happened. " +
    "Your answer applies to all your chats.";
  const buttons = [
    action(session, "Yes, recall them", answer(true), { class: "lw-primary" }),
    action(session, "No, leave them out", answer(false)),
  ];
  fill(
    element,
    h(
      "section",
      { class: "lw-card lw-stack", "aria-label": TITLE },
      h("p", null, h("strong", null, `${TITLE} `), question),
      h("div", { class: "lw-row" }, buttons),
    ),
  );
}

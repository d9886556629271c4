/** The Jobs drawer over the chat, and the feather beside the message box, which opens the story and counts the jobs. */

import { button, fill, h } from "../../components/dom.js";
import { jobsBadge, jobsDrawer } from "../../components/jobs/drawer.js";
import { continuityBadge, tokenBar } from "../../components/living/index.js";
import { noticesView } from "../../components/panels/index.js";
import { session } from "../session.js";
import { pairingForm } from "./pairing-form.js";
import { openPanels, openStory } from "./panels.js";
import { statusLine, stoppedSyncNotice } from "./status.js";

/** @typedef {{open: () => void}} Drawer */

const VIEWS = {
  pairing: pairingForm,
  unsynced: () => h("p", { class: "lw-muted" }, "This chat's jobs show here once it has synced."),
  jobs: () => [h("div", { class: "lw-last-turn" }, tokenBar(session), continuityBadge(session)), jobsDrawer(session)],
};

/** @returns {keyof typeof VIEWS} */
function wantedView() {
  if (!session.connected) return "pairing";
  return session.awaitsFirstSync() ? "unsynced" : "jobs";
}

/** @returns {Drawer} */
export function installDrawer() {
  const body = h("div");
  const drawer = h(
    "aside",
    { id: "lw-drawer", class: "lw-root", "aria-label": "Lorewright jobs", tabindex: -1, hidden: true, onkeydown },
    h(
      "header",
      { class: "lw-row" },
      h("h2", { class: "lw-grow" }, "Jobs"),
      button("Memory and settings", openPanels, { class: "lw-quiet" }),
      button("✕", close, { class: "lw-quiet", "aria-label": "Close" }),
    ),
    h("div", { class: "lw-drawer-body lw-stack" }, statusLine({ quiet: true }), body),
  );
  const opener = h(
    "div",
    {
      id: "lw-jobs-button",
      class: "interactable",
      role: "button",
      tabindex: 0,
      title: "Lorewright",
      "aria-haspopup": "dialog",
      onclick: openStory,
    },
    h("i", { class: "fa-solid fa-feather-pointed", "aria-hidden": true }),
    h("span", { class: "lw-unseen" }, "Lorewright"),
    jobsBadge(session),
  );

  let showing = "";
  function draw() {
    const view = drawer.hidden ? null : wantedView();
    const outline = `${view} ${view === "jobs" && session.chat()}`;
    if (outline !== showing) fill(body, view && VIEWS[view]());
    showing = outline;
    opener.classList.toggle("lw-troubled", Boolean(session.problem));
  }

  function open() {
    drawer.hidden = false;
    draw();
    drawer.focus();
  }

  function close() {
    drawer.hidden = true;
    draw();
    opener.focus();
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    event.stopPropagation(); // SillyTavern's shortcuts would swipe, or stop a reply
    if (event.key === "Escape") close();
  }

  session.onStatus(draw);
  session.onChange(draw);
  keepChatInPlace(drawer);
  document
    .getElementById("form_sheld")
    ?.before(h("div", { id: "lw-notices", class: "lw-root" }, stoppedSyncNotice(), noticesView(session)), drawer);
  document.getElementById("leftSendForm")?.append(opener);
  return { open };
}

/**
 * The chat gives way at its top, so that the newest message stays in view.
 * @param {HTMLElement} drawer
 */
function keepChatInPlace(drawer) {
  let height = 0;
  new ResizeObserver(() => {
    const grown = drawer.offsetHeight - height;
    height = drawer.offsetHeight;
    if (grown > 0) document.getElementById("chat")?.scrollBy({ top: grown, behavior: "instant" });
  }).observe(drawer);
}

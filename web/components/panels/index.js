/** Every settings and workflow panel, for the extension and the dashboard alike. */

import { empty, fill, h, mounted } from "../dom.js";
import { automaticPanel } from "./automatic.js";
import { bookPanel } from "./book.js";
import { castPanel } from "./cast.js";
import { compactionPanel } from "./compaction.js";
import { consolidationPanel, tierNotices } from "./consolidation.js";
import { contextPanel } from "./context.js";
import { diagnosisPanel } from "./diagnosis.js";
import { foldsPanel } from "./folds.js";
import { profilesPanel } from "./profiles.js";
import { promptsPanel } from "./prompts.js";
import { regenerationPanel } from "./regeneration.js";
import { regexPanel } from "./regex.js";
import { sidePromptsPanel } from "./side-prompts.js";
import { stylePanel } from "./style.js";
import { tokenSavingPanel } from "./token-saving.js";
import { topicalClipsPanel } from "./topical-clips.js";
import { transferPanel } from "./transfer.js";

/** @import {Host} from "../host.js" */

/**
 * @typedef {object} Panel
 * @property {string} id
 * @property {string} title
 * @property {boolean} advanced
 * @property {boolean} needsChat
 * @property {(host: Host) => HTMLElement} render
 */

/** @type {Panel[]} */
export const PANELS = [
  panel("profiles", "Profiles", profilesPanel),
  panel("book", "Memory Book", bookPanel),
  panel("cast", "Characters and books", castPanel),
  panel("style", "Memory style", stylePanel),
  panel("automatic", "Automatic memories", automaticPanel),
  panel("token-saving", "Token saving", tokenSavingPanel),
  panel("folds", "Inline summaries", foldsPanel),
  panel("side-prompts", "Side Prompts", sidePromptsPanel, { advanced: true }),
  panel("consolidation", "Consolidation", consolidationPanel, { advanced: true }),
  panel("topical-clips", "Topical Clips", topicalClipsPanel, { advanced: true, needsChat: true }),
  panel("compaction", "Compaction", compactionPanel, { advanced: true, needsChat: true }),
  panel("regeneration", "Regeneration", regenerationPanel, { advanced: true, needsChat: true }),
  panel("diagnosis", "Why was this not remembered?", diagnosisPanel, { advanced: true, needsChat: true }),
  panel("context", "Context Settings", contextPanel, { advanced: true }),
  panel("prompts", "Prompts", promptsPanel, { advanced: true }),
  panel("regex", "Regex", regexPanel, { advanced: true }),
  panel("transfer", "Import and export", transferPanel, { advanced: true }),
];

/**
 * All the panels, folded. A closed one asks nothing of the service.
 * @param {Host} host
 * @param {{notices?: boolean}} [options]
 */
export function panelsView(host, { notices = true } = {}) {
  /** @param {Panel} panel */
  function fold({ title, render }) {
    const body = h("div");
    const ontoggle = () => fill(body, details.open && render(host));
    const props = { class: "lw-panel", "aria-label": title, ontoggle };
    const details = h("details", props, h("summary", null, title), body);
    return details;
  }
  return h(
    "div",
    { class: "lw-panels" },
    notices && noticesView(host),
    PANELS.filter((one) => !one.advanced).map(fold),
    h("h2", null, "Advanced"),
    PANELS.filter((one) => one.advanced).map(fold),
  );
}

/**
 * What the open chat has to ask of the user. It stays empty when the service is away: the status line says that.
 * @param {Host} host
 */
export function noticesView(host) {
  let latest = 0;
  /** @param {HTMLElement} element */
  function start(element) {
    async function refresh() {
      const [turn, chat] = [++latest, host.chat()];
      const notices = chat ? await tierNotices(host, chat).catch(() => []) : [];
      if (turn === latest) fill(element, notices);
    }
    refresh();
    return host.onChange(refresh);
  }
  return mounted(start, { class: "lw-feedback lw-stack", role: "status" });
}

/**
 * A panel is built for one chat, and built anew when another is opened, so an edit never lands in the wrong one.
 * @param {string} id
 * @param {string} title
 * @param {(host: Host, chat: string) => HTMLElement} build
 * @param {{advanced?: boolean, needsChat?: boolean}} [traits]
 * @returns {Panel}
 */
function panel(id, title, build, { advanced = false, needsChat = false } = {}) {
  /** @param {Host} host */
  const render = (host) =>
    mounted((element) => {
      /** @type {string | null | undefined} */
      let shown;
      function follow() {
        if (shown === host.chat()) return;
        shown = host.chat();
        fill(element, needsChat && !shown ? empty("Open a chat first.") : build(host, shown ?? ""));
      }
      const stop = host.onChange(follow);
      follow();
      return stop;
    });
  return { id, title, advanced, needsChat, render };
}

/** Every settings and workflow panel, for the extension and the dashboard alike. */

import { empty, h } from "../dom.js";
import { pauseNotice } from "../jobs/paused-automation.js";
import { livingPanel } from "../living/index.js";
import { rememberSwitch } from "../remember.js";
import { automaticPanel } from "./automatic.js";
import { bookPanel } from "./book.js";
import { castPanel } from "./cast/cast.js";
import { compactionPanel } from "./compaction.js";
import { consolidationPanel, tierNotices } from "./consolidation.js";
import { contextPanel } from "./context.js";
import { diagnosisPanel } from "./diagnosis.js";
import { foldsPanel } from "./folds.js";
import { openChatNotice, perChat } from "./kit/chat.js";
import { expander } from "./kit/lazy.js";
import { profilesPanel } from "./profiles/profiles.js";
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
 * @property {(host: Host) => HTMLElement} render
 */

/** @type {Panel[]} */
export const PANELS = [
  panel("profiles", "Profiles", profilesPanel),
  panel("book", "Memory Book", bookPanel),
  panel("cast", "Characters and books", castPanel),
  panel("style", "Memory style", stylePanel),
  panel("folds", "Inline summaries", foldsPanel),
  panel("living", "Living memory", livingPanel),
  panel("automatic", "Automatic memories", automaticPanel, { advanced: true }),
  panel("token-saving", "Token saving", tokenSavingPanel, { advanced: true }),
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
 */
export function panelsView(host) {
  /** @param {Panel} panel */
  const folded = ({ title, render }) => expander(title, () => render(host));
  return h(
    "div",
    { class: "lw-panels" },
    rememberSwitch(host),
    noticesView(host),
    PANELS.filter((one) => !one.advanced).map(folded),
    h("h2", null, "Advanced"),
    PANELS.filter((one) => one.advanced).map(folded),
  );
}

/**
 * What the open chat has to ask of the user.
 * @param {Host} host
 */
export const noticesView = (host) =>
  openChatNotice(host, async (chat) => {
    const news = await host.news?.(chat);
    const paused = pauseNotice(host, chat, { onlyCanceled: true, automation: news?.chat.automation });
    return Promise.all([paused, tierNotices(host, chat, news?.tier_notices)]);
  });

/**
 * @param {string} id
 * @param {string} title
 * @param {(host: Host, chat: string) => HTMLElement} build
 * @param {{advanced?: boolean, needsChat?: boolean}} [traits]
 * @returns {Panel}
 */
function panel(id, title, build, { advanced = false, needsChat = false } = {}) {
  /** @param {Host} host */
  const render = (host) =>
    perChat(host, (_, chat) => (needsChat && !chat ? empty("Open a chat first.") : build(host, chat)));
  return { id, title, advanced, render };
}

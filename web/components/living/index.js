/** Living memory's screen, and the pieces of it that the extension uses by themselves. */

import { catalog } from "../catalog.js";
import { askBox } from "../context/ask.js";
import { searchView } from "../context/search.js";
import { nextTurnBar } from "../context/token-bar.js";
import { turnView } from "../context/turn.js";
import { fill, h } from "../dom.js";
import { joinWithDots } from "../format.js";
import { liveContainer } from "../live.js";
import { note, stack } from "../panels/kit/blocks.js";
import { expander, tabs } from "../panels/kit/lazy.js";
import { forgettingSection, readOnlySection, statusCard } from "./chat-controls.js";
import { continuitySection } from "./continuity.js";
import { entityRegistry } from "./entities.js";
import { Memory } from "./memory.js";
import { modelTestSection } from "./model-test.js";
import { recapSection } from "./recap.js";
import { livingSettings } from "./settings.js";
import { tierList } from "./tier-list.js";

/** @import {Host} from "../host.js" */

export { showAnswer } from "../context/ask.js";
export { openSearch } from "../context/search.js";
export { tokenBar } from "../context/token-bar.js";
export { checkLastReply, continuityBadge } from "./continuity.js";
export { offerRecap, showRecap } from "./recap.js";
export { extractNow, refreshTier } from "./start-jobs.js";

/** @type {(host: Host, chat: string) => HTMLElement} */
export function livingPanel(host, chat) {
  if (!chat) return stack(note("Open a chat to see what is remembered in it."), livingSettings(host));
  const memory = new Memory(host, chat);
  return stack(
    statusCard(memory),
    nextTurnBar(memory),
    tabs("Living memory", {
      Memories: () => everyTier(memory),
      Search: () => [askBox(memory), searchView(memory)],
      Prompt: () => turnView(memory),
      Tools: () =>
        [recapSection, continuitySection, readOnlySection, modelTestSection, forgettingSection].map((part) =>
          part(memory),
        ),
      Settings: () => livingSettings(host),
    }),
  );
}

/** @param {Memory} memory */
function everyTier(memory) {
  const parts = catalog().tiers.map(({ name: tier, label }) => {
    const tally = h("span", { class: "lw-muted" });
    const list = () => (tier === "entities" ? entityRegistry(memory) : tierList(memory, tier));
    return { tier, tally, element: expander(label, list, tally) };
  });
  /** @param {Record<string, any>} overview */
  function show({ tiers }) {
    for (const { tier, tally } of parts) {
      const { active, enabled } = tiers[tier];
      const counted = tier !== "entities" && active > 0; // the registry also lists names that have no record
      fill(tally, joinWithDots(counted && active.toLocaleString(), !enabled && "off"));
    }
  }
  return liveContainer(memory, () => memory.overview(), show, h("div", null, ...parts.map(({ element }) => element)));
}

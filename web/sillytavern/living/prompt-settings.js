/** Telling the service about SillyTavern's settings that shape a prompt. It cannot read them itself. */

import { path } from "../../components/client.js";
import { load } from "../tavern-api.js";

/** @import {Session} from "../chat/index.js" */

const { getWorldInfoSettings } = await load("world-info");

function worldInfoSettings() {
  const theirs = getWorldInfoSettings();
  /** @param {string} name */
  const whole = (name) => Math.max(0, Math.round(Number(theirs[`world_info_${name}`])) || 0);
  /** @param {string} name */
  const isOn = (name) => Boolean(theirs[`world_info_${name}`]);
  return {
    scan_depth: Math.min(whole("depth"), 1000),
    include_names: isOn("include_names"),
    case_sensitive: isOn("case_sensitive"),
    match_whole_words: isOn("match_whole_words"),
    recursive: isOn("recursive"),
    max_recursion_steps: whole("max_recursion_steps"),
    budget_percent: whole("budget"),
    budget_cap: whole("budget_cap"),
  };
}

/**
 * Stores the settings that have changed, in the background. After a failure, the next turn tries again.
 * @param {Session} session
 * @param {import("./context-request.js").Generation} generation
 */
export function reportPromptSettings({ client, connected, state }, { room, type }) {
  const view = state();
  // A quiet prompt may have a reply length of its own.
  if (!view || !connected || type === "quiet" || room <= 0) return;
  const world_info = worldInfoSettings();
  const isStored = Object.entries(world_info).every(([name, value]) => view.settings.world_info[name] === value);
  if (isStored && view.settings.narration.context_tokens === room) return;
  const settings = { narration: { context_tokens: room }, world_info };
  client.patch(path`/chats/${view.id}`, { settings }).catch(() => {});
}

/** Living beside the Smart Memory extension, and taking over from it. */

import { path } from "../../components/client.js";
import { count } from "../../components/format.js";
import { hasExtension } from "../chat/memory-books.js";
import { context } from "../tavern-api.js";

/** @import {Session} from "../chat/index.js" */

/** @returns {Record<string, any> | undefined} Smart Memory's settings, which remain after it is removed. */
const theirSettings = () => context().extensionSettings.smart_memory;

export const hasSmartMemory = () => hasExtension(/smart.?memory$/i);

/** While Smart Memory is on it fills the prompt, so our blocks would say everything twice. */
export const smartMemoryIsOn = () => hasSmartMemory() && theirSettings()?.enabled !== false;

export const charactersInSmartMemory = () => Object.keys(theirSettings()?.characters ?? {});

/**
 * Imports Smart Memory's stores, settings and state in the open chat. Other chats import theirs on their first sync.
 * @param {Session} session
 */
export async function importSmartMemory(session) {
  await session.flush();
  const reports = [await session.client.post("/import", { smart_memory: theirSettings(), avatars: avatarsByName() })];
  const chat = session.chat();
  if (chat && context().chatMetadata.smartMemory) {
    reports.push(await session.client.post(path`/chats/${chat}/smart-memory`));
  }
  session.changed();
  const records = reports.flatMap(({ items }) => items).reduce((sum, item) => sum + (item.records ?? 0), 0);
  const skipped = reports.flatMap(({ warnings }) => warnings).filter(({ code }) => code === "item_skipped").length;
  const lost = skipped ? ` ${count(skipped, "item")} could not be read.` : "";
  session.notify(`Imported ${count(records, "item")} from Smart Memory.${lost}`, skipped ? "warning" : "success");
}

/** Smart Memory has one store for a name. Of several cards with that name, the one last played gets it. */
function avatarsByName() {
  /** @type {{name: string, avatar: string, date_last_chat?: number}[]} */
  const cards = [...context().characters];
  cards.sort((one, other) => (one.date_last_chat ?? 0) - (other.date_last_chat ?? 0));
  return Object.fromEntries(cards.map(({ name, avatar }) => [name, avatar]));
}

/** @param {Session} session */
export function warnOfDoubleMemory(session) {
  let warned = false;
  session.onChange(() => {
    if (warned || !session.state()?.settings.living.enabled || !smartMemoryIsOn()) return;
    warned = true;
    const cost = "Smart Memory is still on, so you pay for both, and Lorewright keeps its memory out of the prompt.";
    session.notify(`${cost} Turn Smart Memory off under Extensions, Manage extensions.`, "warning");
  });
}

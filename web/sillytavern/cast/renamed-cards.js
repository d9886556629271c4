/** Renaming a card renames its avatar file, which is how the service knows the card. */

import { path } from "../../components/client.js";
import { context, ownSettings, saveOwnSettings } from "../tavern-api.js";

/**
 * Kept in SillyTavern's settings until the service has heard, which may be days later and from another device.
 * @returns {{from: string, to: string}[]}
 */
const untold = () => ownSettings().renamedCards ?? [];

/** @param {ReturnType<typeof untold>} renamedCards */
const keep = (renamedCards) => saveOwnSettings({ renamedCards });

/** @type {(from: string, to: string) => void} */
export const noteRenamedCard = (from, to) => keep([...untold(), { from, to }]);

/** @param {import("../../components/client.js").Client} client */
export async function sendRenamedCards(client) {
  for (const { from, to } of untold()) {
    const card = context().characters.find((/** @type {{avatar: string}} */ one) => one.avatar === to);
    await client.patch(path`/cards/${from}`, { avatar: to, name: card?.name });
    keep(untold().slice(1));
  }
}

/** Renaming a card renames its avatar file, which is how the service knows the card. */

import { path } from "../../components/client.js";
import { context, ownSettings, saveOwnSettings } from "../tavern-api.js";

/**
 * Renames wait in SillyTavern's settings until the service is told, perhaps days later or from another device.
 * @returns {{from: string, to: string}[]}
 */
const pendingRenames = () => ownSettings().renamedCards ?? [];

/** @param {ReturnType<typeof pendingRenames>} renamedCards */
const keep = (renamedCards) => saveOwnSettings({ renamedCards });

/** @type {(from: string, to: string) => void} */
export const noteRenamedCard = (from, to) => keep([...pendingRenames(), { from, to }]);

/** @param {import("../../components/client.js").Client} client */
export async function sendRenamedCards(client) {
  for (const { from, to } of pendingRenames()) {
    const card = context().characters.find((/** @type {{avatar: string}} */ one) => one.avatar === to);
    await client.patch(path`/cards/${from}`, { avatar: to, name: card?.name });
    keep(pendingRenames().slice(1));
  }
}

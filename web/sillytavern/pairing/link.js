/** The pairing link. It is kept in SillyTavern's settings, which belong to one account and follow it to every device. */

import { ApiError } from "../../components/client.js";
import { splitLink } from "../../components/pairing-link.js";
import { ownSettings, saveOwnSettings } from "../tavern-api.js";

/**
 * @typedef {object} Pairing
 * @property {string} url
 * @property {string} token
 * @property {boolean} [byPlugin] The server plugin adds the account's token, so `token` is empty.
 * @property {string} [workspace] The id of what the token opens, once the service has said. It tells one workspace's
 *   bookkeeping from another's, and stays the same with a new token.
 */

/**
 * @param {string} link
 * @returns {Pairing}
 */
export function readLink(link) {
  const { address = "", token } = splitLink(link) ?? {};
  if (!token || !/^https?:\/\//i.test(address) || !URL.canParse(address)) {
    throw new ApiError({
      code: "bad_link",
      message: "That is not a pairing link.",
      hint: "Lorewright prints one when it starts. It looks like http://127.0.0.1:8484/#token=…",
    });
  }
  const { origin, pathname } = new URL(address);
  return { url: origin + pathname.replace(/\/+$/, ""), token };
}

/** @returns {Pairing | null} */
export function storedPairing() {
  const pairing = ownSettings().pairing ?? null;
  if (pairing?.byPlugin) pairing.url = location.origin; // each device has its own address for SillyTavern
  return pairing;
}

/** Whether the user has unpaired. The plugin then pairs only when asked to. */
export function hasUnpaired() {
  return Boolean(ownSettings().unpaired);
}

/** @param {Pairing | null} pairing */
export function storePairing(pairing) {
  saveOwnSettings({ pairing, unpaired: !pairing });
}

/**
 * @param {Pairing} pairing
 * @param {string} workspace
 */
export function noteWorkspace(pairing, workspace) {
  pairing.workspace = workspace;
  if (pairing === storedPairing()) storePairing(pairing); // the user may have unpaired meanwhile
}

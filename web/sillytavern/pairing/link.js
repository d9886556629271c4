/** The pairing link. It is kept in SillyTavern's settings, which belong to one account and follow it to every device. */

import { ApiError } from "../../components/client.js";
import { hash, ownSettings, saveOwnSettings } from "../program.js";

/** @typedef {{url: string, token: string}} Pairing */

/**
 * @param {string} link
 * @returns {Pairing}
 */
export function readLink(link) {
  const [, address = "", token] = link.trim().match(/^(https?:\/\/[^\s#]+)#token=([!-~]+)$/i) ?? [];
  if (!URL.canParse(address)) {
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
  return ownSettings().pairing ?? null;
}

/** @param {Pairing | null} pairing */
export function storePairing(pairing) {
  saveOwnSettings({ pairing });
}

/**
 * Tells one workspace's bookkeeping from another's. It goes into lorebooks, which people share, so it is far too
 * short to say anything about the token.
 * @param {Pairing} pairing
 */
export function workspaceTag({ token }) {
  return hash(token) % 0x10000;
}

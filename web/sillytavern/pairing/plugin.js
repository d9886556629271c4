/** Pairing without a link. After `lorewright setup`, the server plugin knows the account and adds its token itself. */

import { ApiError } from "../../components/client.js";
import { pairingLink } from "../../components/pairing-link.js";
import { describePlugin, RELAY } from "../relay.js";
import { context } from "../tavern-api.js";

/** @returns {Promise<import("./link.js").Pairing | null>} Null unless the plugin offers it. */
export async function pluginPairing() {
  return (await describePlugin())?.pairs ? { url: location.origin, token: "", byPlugin: true } : null;
}

/** A link that opens this account's dashboard on the computer that runs Lorewright. */
export async function pluginDashboardLink() {
  const response = await fetch(`${RELAY}/dashboard`, { method: "POST", headers: context().getRequestHeaders() });
  const { url, token, error } = await response.json();
  if (error) throw new ApiError(error, response.status);
  return pairingLink(url, token);
}

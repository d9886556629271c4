/** Reaching the service through the plugin in web/plugin, on SillyTavern's own server. */

import { context } from "./tavern-api.js";

export const RELAY = "/api/plugins/lorewright";
const PATIENCE = 30_000;

/**
 * What the plugin says of itself, or null if there is none.
 * @returns {Promise<{pairs?: boolean, tavernUrl?: string | null} | null>}
 */
export async function describePlugin() {
  const response = await fetch(`${RELAY}/`, { signal: AbortSignal.timeout(PATIENCE) }).catch(() => null);
  return response?.ok ? response.json().catch(() => null) : null;
}

/**
 * A `fetch` for a `Client` of the service at `url`. The plugin has its own address for the service.
 * @param {{url: string, token: string}} pairing
 * @returns {typeof globalThis.fetch}
 */
export function relayFetch({ url, token }) {
  return (address, request) => {
    const headers = new Headers({ ...context().getRequestHeaders(), ...request?.headers });
    // Authorization belongs to SillyTavern's own basic authentication.
    headers.delete("Authorization");
    if (token) headers.set("X-Lorewright-Token", token);
    // SillyTavern would parse a body labelled JSON, and refuse a chat file for having many lines.
    headers.set("Content-Type", "application/octet-stream");
    return fetch(RELAY + String(address).slice(url.length), { ...request, headers });
  };
}

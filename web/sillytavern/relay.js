/** Reaching the service through the plugin in web/plugin, on SillyTavern's own server. */

import { context } from "./tavern-api.js";

const RELAY = "/api/plugins/lorewright";
const PATIENCE = 8000;

export async function hasRelay() {
  const response = await fetch(`${RELAY}/`, { signal: AbortSignal.timeout(PATIENCE) }).catch(() => null);
  return Boolean(response?.ok);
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
    headers.set("X-Lorewright-Token", token);
    // SillyTavern would parse a body labelled JSON, and refuse a chat file for having many lines.
    headers.set("Content-Type", "application/octet-stream");
    return fetch(RELAY + String(address).slice(url.length), { ...request, headers });
  };
}

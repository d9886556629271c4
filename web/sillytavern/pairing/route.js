/** Finding a way to the service: directly, or else through the relay plugin on SillyTavern's server. */

import { ApiError, Client } from "../../components/client.js";
import { describePlugin, relayFetch } from "../relay.js";

/** @import {Pairing} from "./link.js" */
/** @typedef {{relayed: boolean, fetch: typeof globalThis.fetch}} Route */

const PATIENCE = 8000;
/** The plugin holds a request while Lorewright starts. */
const PLUGIN_PATIENCE = 60_000;
const NO_PLUGIN = {
  code: "plugin_missing",
  message: "SillyTavern no longer starts Lorewright.",
  hint: "Run Lorewright's set-up again and restart SillyTavern, or start Lorewright yourself and paste its link.",
};

/** @type {Route} */
export const DIRECT = { relayed: false, fetch: (...request) => fetch(...request) };

/**
 * @param {Pairing} pairing
 * @returns {Promise<Route>}
 * @throws {ApiError} With the likeliest cause.
 */
export async function findRoute(pairing) {
  if (pairing.byPlugin) return throughPlugin(pairing);
  try {
    return await tried(DIRECT, pairing);
  } catch (error) {
    if (!isNoAnswer(error)) throw error;
    if (await describePlugin()) return tried({ relayed: true, fetch: relayFetch(pairing) }, pairing);
    throw diagnosis(new URL(pairing.url), new URL(location.href)) ?? error;
  }
}

/** @param {Pairing} pairing */
async function throughPlugin(pairing) {
  const route = { relayed: true, fetch: relayFetch(pairing) };
  try {
    await new Client({ ...pairing, fetch: route.fetch }).get("/settings", {}, { timeout: PLUGIN_PATIENCE });
    return route;
  } catch (error) {
    const refused = error instanceof ApiError && (error.status === 404 || error.code === "unauthorized");
    throw refused && !(await describePlugin())?.pairs ? new ApiError(NO_PLUGIN) : error;
  }
}

/** @param {any} error */
export function isNoAnswer(error) {
  return ["unreachable", "timeout", "not_lorewright"].includes(error?.code);
}

/** @param {any} error */
export function isDisconnection(error) {
  return isNoAnswer(error) || error?.code === "unauthorized";
}

/**
 * @param {Route} route
 * @param {Pairing} pairing
 */
async function tried(route, pairing) {
  try {
    await new Client({ ...pairing, fetch: route.fetch }).get("/settings", {}, { timeout: PATIENCE });
    return route;
  } catch (error) {
    if (!(error instanceof ApiError && error.code === "unauthorized")) throw error;
    throw new ApiError({
      code: "wrong_token",
      message: "Lorewright is running, but the token is wrong or was revoked.",
      hint: "Paste the link that it printed when it last started.",
    });
  }
}

/**
 * A browser never says why a request failed, but these two causes can be told from the addresses.
 * @param {URL} service
 * @param {URL} page
 */
export function diagnosis(service, page) {
  if (isLoopback(service) && !isLoopback(page)) {
    return new ApiError({
      code: "loopback_address",
      message: `Nothing answers at ${service.host}. That address means this device, not the one that runs SillyTavern.`,
      hint:
        "Install the relay plugin. Or open Lorewright to your network, as its manual shows, and pair again " +
        `with ${page.hostname} in place of ${service.hostname}.`,
    });
  }
  if (page.protocol === "https:" && service.protocol === "http:" && !isLoopback(service)) {
    return new ApiError({
      code: "mixed_content",
      message: `This page uses HTTPS, so the browser will not let it call ${service.origin}.`,
      hint: "Install the relay plugin, or serve Lorewright over HTTPS too.",
    });
  }
  return null;
}

/** @param {URL} url */
export function isLoopback({ hostname }) {
  return /^(localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0)$/.test(hostname);
}

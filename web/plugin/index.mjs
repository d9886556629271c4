/**
 * Lorewright's SillyTavern server plugin. Installed by `lorewright setup`, it runs the service and lets each signed-in
 * account reach its own workspace with no token in the browser. Copied by hand, it only relays requests that bring one.
 */

import { refuse, relay } from "./relay.mjs";
import { readRecord, Supervisor } from "./supervisor.mjs";

const DEFAULT_URL = "http://127.0.0.1:8484";
const RELAYED = ["/healthz", /^\/v1\//];

export const info = {
  id: "lorewright",
  name: "Lorewright",
  description: "Starts Lorewright with SillyTavern, and lets every device reach it through SillyTavern.",
};

/** @typedef {(request: any, response: any) => any} Handler */

const supervisor = readRecord() && new Supervisor();

/** @param {any} router An Express router. */
export async function init(router) {
  // Only SillyTavern's owner says where requests go.
  const { getConfigValue } = await import(new URL("../../src/util.js", import.meta.url).href);
  const setting = getConfigValue("lorewright.url", supervisor ? null : DEFAULT_URL);
  const configured = setting && new URL(setting).href.replace(/\/+$/, "");

  /** @type {Handler} */
  async function pass(request, response) {
    const token = request.headers["x-lorewright-token"];
    if (supervisor && !token) return passForAccount(request, response);
    const url = configured ?? (await supervisor?.address());
    return url ? relay({ url, token: token ?? "" }, request, response) : refuseAsStopped(response);
  }
  router.get("/", describe);
  router.post("/dashboard", openDashboard);
  router.all(RELAYED, pass);
  await supervisor?.start();
}

export async function exit() {
  await supervisor?.stop();
}

/** @type {Handler} */
function describe(request, response) {
  response.json({ ...info, pairs: Boolean(supervisor), tavernUrl: addressWithoutPassword(request.user.profile) });
}

/** @type {Handler} */
async function passForAccount(request, response) {
  const service = await serviceOfAccount(request, response);
  // After a backup is restored, the token has to be registered again.
  if (service && (await relay(service, request, response)) === 401) supervisor?.forgetTokens();
}

/** @type {Handler} */
async function openDashboard(request, response) {
  const service = await serviceOfAccount(request, response);
  if (service) response.json(service);
}

/**
 * The service's address and the signed-in account's token. Without them, the request has been refused.
 * @param {any} request
 * @param {any} response
 */
async function serviceOfAccount(request, response) {
  if (!isFromOwnPage(request)) return refuse(response, 403, "page_expired", "This page has expired.", "Reload it.");
  const url = await supervisor?.address();
  const token = url && (await supervisor?.tokenOf(request.user.profile));
  return url && token ? { url, token } : refuseAsStopped(response);
}

/**
 * SillyTavern checks its CSRF token only on writes. Reads need it here too, or another site could read the stories.
 * @param {any} request
 */
function isFromOwnPage({ headers, session }) {
  const sent = headers["x-csrf-token"];
  if (tavernOptions().disableCsrf) return Boolean(sent) && headers["sec-fetch-site"] !== "cross-site";
  return Boolean(sent) && sent === session?.csrfToken;
}

/**
 * Where Lorewright can call SillyTavern from this computer. Null if that takes a password or a trusted certificate.
 * @param {{password?: string}} account
 */
function addressWithoutPassword(account) {
  const options = tavernOptions();
  if (account.password || options.ssl || (options.listen && options.basicAuthMode) || !options.enableIPv4) return null;
  const { hostname } = options.getIPv4ListenUrl();
  return ["127.0.0.1", "0.0.0.0"].includes(hostname) ? `http://127.0.0.1:${options.port}` : null;
}

function tavernOptions() {
  return Reflect.get(globalThis, "COMMAND_LINE_ARGS");
}

/** @param {any} response */
function refuseAsStopped(response) {
  const [message, hint] = supervisor?.failed
    ? ["Lorewright could not start.", "SillyTavern's own window says why. It keeps trying."]
    : ["Lorewright is still starting.", "It will connect by itself."];
  return refuse(response, 502, "unreachable", message, hint);
}

/**
 * A SillyTavern server plugin that passes the extension's requests on to Lorewright, for pages that cannot call it
 * themselves: on a phone, or over HTTPS. It adds no rights, since each request still needs its own token.
 */

const DEFAULT_URL = "http://127.0.0.1:8484";
const REQUEST_HEADERS = ["if-match", "if-none-match", "idempotency-key"];
const RESPONSE_HEADERS = ["content-type", "content-disposition", "etag"];

export const info = {
  id: "lorewright",
  name: "Lorewright relay",
  description: "Lets phones and HTTPS pages reach the Lorewright service through SillyTavern.",
};

/** @param {any} router An Express router. */
export async function init(router) {
  const service = await serviceUrl();
  /** @type {(request: any, response: any) => Promise<void>} */
  const pass = (request, response) => relay(service, request, response);
  router.get("/", (/** @type {any} */ _, /** @type {any} */ response) => response.json(info));
  router.get("/healthz", pass);
  router.all(/^\/v1\//, pass);
}

/** Only SillyTavern's owner says where requests go: `lorewright.url` in config.yaml. */
async function serviceUrl() {
  const { getConfigValue } = await import(new URL("../../src/util.js", import.meta.url).href);
  return new URL(getConfigValue("lorewright.url", DEFAULT_URL)).href.replace(/\/+$/, "");
}

/**
 * @param {string} service
 * @param {any} request
 * @param {any} response
 */
async function relay(service, request, response) {
  const target = URL.canParse(service + request.url) ? new URL(service + request.url) : null;
  if (!target || !(target.href.startsWith(`${service}/v1/`) || target.href === `${service}/healthz`)) {
    return refuse(response, 404, "not_relayed", "The relay passes on only /v1 and /healthz.");
  }
  const left = new AbortController();
  response.on("close", () => left.abort());
  try {
    const options = { method: request.method, headers: headersOf(request), duplex: "half", signal: left.signal };
    const answer = await fetch(target, { ...options, body: bodyOf(request), redirect: "error" });
    const content = new Uint8Array(await answer.arrayBuffer());
    for (const name of RESPONSE_HEADERS) {
      if (answer.headers.has(name)) response.setHeader(name, answer.headers.get(name));
    }
    // On a 401 a browser forgets the password of SillyTavern's own basic authentication.
    response.status(answer.status === 401 ? 403 : answer.status).end(content);
  } catch {
    const hint = "Start Lorewright, or correct lorewright.url in SillyTavern's config.yaml.";
    refuse(response, 502, "unreachable", `SillyTavern's relay cannot reach Lorewright at ${service}.`, hint);
  }
}

/**
 * SillyTavern's cookies and password stay here.
 * @param {any} request
 */
function headersOf({ headers }) {
  const passed = Object.fromEntries(
    REQUEST_HEADERS.filter((name) => headers[name]).map((name) => [name, headers[name]]),
  );
  return { ...passed, authorization: `Bearer ${headers["x-lorewright-token"] ?? ""}` };
}

/**
 * SillyTavern has already read a body that was labelled JSON. Any other is passed on byte for byte.
 * @param {any} request
 */
function bodyOf(request) {
  if (["GET", "HEAD"].includes(request.method)) return undefined;
  return request.readableEnded ? JSON.stringify(request.body) : request;
}

/**
 * @param {any} response
 * @param {number} status
 * @param {string} code
 * @param {string} message
 */
function refuse(response, status, code, message, hint = "") {
  response.status(status).json({ error: { code, message, hint } });
}

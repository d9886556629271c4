/** Passes one of the extension's requests on to Lorewright, for pages that cannot or need not call it themselves. */

const REQUEST_HEADERS = ["if-match", "if-none-match", "idempotency-key"];
const RESPONSE_HEADERS = ["content-type", "content-disposition", "etag"];

/**
 * @param {{url: string, token: string}} destination
 * @param {any} request
 * @param {any} response
 * @returns {Promise<number | undefined>} Lorewright's status, if it answered.
 */
export async function relay({ url: service, token }, request, response) {
  const target = URL.canParse(service + request.url) ? new URL(service + request.url) : null;
  if (!target || !(target.href.startsWith(`${service}/v1/`) || target.href === `${service}/healthz`)) {
    return refuse(response, 404, "not_relayed", "The relay passes on only /v1 and /healthz.");
  }
  const left = new AbortController();
  response.on("close", () => left.abort());
  try {
    const headers = headersOf(request, token);
    const options = { method: request.method, headers, duplex: "half", signal: left.signal };
    const answer = await fetch(target, { ...options, body: bodyOf(request), redirect: "error" });
    const content = new Uint8Array(await answer.arrayBuffer());
    for (const name of RESPONSE_HEADERS) {
      if (answer.headers.has(name)) response.setHeader(name, answer.headers.get(name));
    }
    // On a 401 a browser forgets the password of SillyTavern's own basic authentication.
    response.status(answer.status === 401 ? 403 : answer.status).end(content);
    return answer.status;
  } catch {
    const hint = "If it does not come back by itself, start it, and check its address in SillyTavern's config.yaml.";
    return refuse(response, 502, "unreachable", `SillyTavern cannot reach Lorewright at ${service}.`, hint);
  }
}

/**
 * SillyTavern's cookies and password stay here.
 * @param {any} request
 * @param {string} token
 */
function headersOf({ headers }, token) {
  const passed = Object.fromEntries(
    REQUEST_HEADERS.filter((name) => headers[name]).map((name) => [name, headers[name]]),
  );
  return { ...passed, authorization: `Bearer ${token}` };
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
 * @returns {undefined}
 */
export function refuse(response, status, code, message, hint = "") {
  response.status(status).json({ error: { code, message, hint } });
}

/** The service's REST API. Paths leave out `/v1`: `client.get(path`/chats/${id}`)`. */

/**
 * @typedef {Record<string, string | number | boolean | string[] | null | undefined>} Query Null values are left out.
 *
 * @typedef {object} Options
 * @property {Query} [query]
 * @property {Record<string, string>} [headers]
 * @property {number} [timeout] In milliseconds.
 *
 * @typedef {{start: number, end: number}} Range Message positions, both included.
 *
 * @typedef {{code: string, message: string, hint?: string | null, fields?: {path: string, message: string}[]}} Problem
 */

const TIMEOUT = 120_000;
const NOT_MODIFIED = 304;

export class ApiError extends Error {
  /**
   * @param {Problem} problem
   * @param {number} [status] 0 when there was no answer.
   */
  constructor({ code, message, hint, fields }, status = 0) {
    super(message);
    this.name = "ApiError";
    this.code = code;
    this.hint = hint ?? null;
    this.fields = fields ?? [];
    this.status = status;
  }
}

/**
 * A template tag that percent-encodes each value, since a name may be any text.
 * @param {TemplateStringsArray} parts
 * @param {...(string | number)} values
 */
export function path(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

export class Client {
  /** How many requests that may have changed something have ended, in whatever way. */
  writes = 0;
  #fetch;

  /** @param {{url: string, token: string, fetch?: typeof globalThis.fetch}} service `url` is without `/v1`. */
  constructor({ url, token, fetch = (...request) => globalThis.fetch(...request) }) {
    this.url = url.replace(/\/+$/, "");
    this.token = token;
    this.#fetch = fetch;
  }

  /** @type {(path: string, query?: Query, options?: Options) => Promise<any>} */
  get = (path, query, options) => this.#json("GET", path, undefined, { query, ...options });

  /** @type {(path: string, query?: Query, options?: Options) => Promise<any>} */
  delete = (path, query, options) => this.#json("DELETE", path, undefined, { query, ...options });

  /** @type {(path: string, body?: unknown, options?: Options) => Promise<any>} */
  post = (path, body, options) => this.#json("POST", path, body, options);

  /** @type {(path: string, body?: unknown, options?: Options) => Promise<any>} */
  put = (path, body, options) => this.#json("PUT", path, body, options);

  /** @type {(path: string, body?: unknown, options?: Options) => Promise<any>} */
  patch = (path, body, options) => this.#json("PATCH", path, body, options);

  /**
   * The items of every page of a list.
   * @param {string} path
   * @param {Query} [query]
   * @returns {Promise<any[]>}
   */
  async all(path, query) {
    const items = [];
    let cursor = null;
    do {
      const page = await this.get(path, { limit: 500, ...query, cursor });
      items.push(...page.items);
      cursor = page.next;
    } while (cursor);
    return items;
  }

  /**
   * A resource with its ETag, or null if `etag` is still current.
   * @param {string} path
   * @param {string | null} [etag]
   * @param {Options} [options]
   * @returns {Promise<{body: any, etag: string | null} | null>}
   */
  async getIfChanged(path, etag, options) {
    const headers = etag ? { "If-None-Match": etag } : undefined;
    const response = await this.request("GET", path, undefined, { ...options, headers });
    if (response.status === NOT_MODIFIED) return null;
    return { body: await this.#read(response), etag: response.headers.get("ETag") };
  }

  /**
   * The response itself, for files and headers. A `Blob` or `File` is sent as it is, any other body as JSON.
   * @param {string} method
   * @param {string} path
   * @param {unknown} [body]
   * @param {Options} [options]
   * @throws {ApiError}
   */
  async request(method, path, body, { query, headers, timeout = TIMEOUT } = {}) {
    const deadline = AbortSignal.timeout(timeout);
    const response = await this.#fetch(`${this.url}/v1${path}${queryString(query)}`, {
      method,
      headers: { Authorization: `Bearer ${this.token}`, "Content-Type": "application/json", ...headers },
      body: body instanceof Blob ? body : JSON.stringify(body ?? undefined),
      signal: deadline,
      cache: "no-store",
    })
      .catch((error) => {
        throw error instanceof ApiError ? error : this.#unanswered(deadline.aborted);
      })
      .finally(() => {
        if (method !== "GET") this.writes += 1;
      });
    if (response.ok || response.status === NOT_MODIFIED) return response;
    const { error } = await this.#read(response);
    throw error?.code ? new ApiError(error, response.status) : this.#foreign(response);
  }

  /** @type {(method: string, path: string, body: unknown, options?: Options) => Promise<any>} */
  #json = async (...request) => {
    const response = await this.request(...request);
    return response.status === 204 ? null : this.#read(response);
  };

  /** @param {Response} response */
  #read(response) {
    return response.json().catch((error) => {
      throw error instanceof SyntaxError ? this.#foreign(response) : this.#unanswered(error.name === "TimeoutError");
    });
  }

  /** @param {boolean} late */
  #unanswered(late) {
    return new ApiError({
      code: late ? "timeout" : "unreachable",
      message: `Lorewright at ${this.url} ${late ? "took too long to answer" : "cannot be reached"}.`,
      hint: "Check that it is running and that this device can open its address.",
    });
  }

  /** @param {Response} response */
  #foreign({ status }) {
    const message = `The answer from ${this.url} (HTTP ${status}) is not Lorewright's.`;
    return new ApiError({ code: "not_lorewright", message, hint: "Check the address and any proxy." }, status);
  }
}

/** @param {Query} [query] */
function queryString(query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((one) => [name, `${one}`]));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** Sending a file of any size. A large one goes in parts, which the service joins. */

import { ApiError, path } from "./client.js";

/** @import {Client, Query} from "./client.js" */

const MB = 1024 * 1024;
/** The most that one request carries. */
export const PART_BYTES = 8 * MB;
const PART_TIMEOUT = 5 * 60_000;
const TRIES_A_PART = 3;
const PAUSE_BETWEEN_TRIES = 2000;
/** The service answers only when it has stored the whole file. */
const STORING_TIMEOUT_A_MB = 5000;

/**
 * @param {Client} client
 * @param {"put" | "post"} method
 * @param {string} address A route that takes a file, or an `upload` and its number of `parts`.
 * @param {Iterable<Blob | string>} pieces Together they are the file. They are read only as they are sent.
 * @param {Query} [query]
 * @returns {Promise<any>} The route's answer.
 */
export async function sendFile(client, method, address, pieces, query) {
  const upload = crypto.getRandomValues(new Uint32Array(4)).join("-"); // only a secure page has `randomUUID`
  let [parts, bytes] = [0, 0];
  for (const part of partsOf(pieces)) {
    if (!parts && part.size < PART_BYTES) return client[method](address, part, { query, timeout: PART_TIMEOUT });
    await sendPart(client, path`/uploads/${upload}/${parts++}`, part);
    bytes += part.size;
  }
  const timeout = PART_TIMEOUT + Math.ceil(bytes / MB) * STORING_TIMEOUT_A_MB;
  return client[method](address, undefined, { query: { ...query, upload, parts }, timeout });
}

/**
 * Every part but the last has `PART_BYTES`. The last has fewer, and may be empty.
 * @param {Iterable<Blob | string>} pieces
 */
function* partsOf(pieces) {
  /** @type {(Blob | string)[]} */
  let held = [];
  let leastBytes = 0;
  function* fullParts() {
    let rest = new Blob(held);
    for (; rest.size >= PART_BYTES; rest = rest.slice(PART_BYTES)) yield rest.slice(0, PART_BYTES);
    [held, leastBytes] = [[rest], rest.size];
  }
  for (const piece of pieces) {
    held.push(piece);
    leastBytes += typeof piece === "string" ? piece.length : piece.size;
    if (leastBytes >= PART_BYTES) yield* fullParts();
  }
  yield* fullParts();
  yield new Blob(held);
}

/**
 * A connection that drops for a moment should not cost all the parts that were sent before.
 * @type {(client: Client, address: string, part: Blob) => Promise<void>}
 */
async function sendPart(client, address, part) {
  for (let tries = 1; ; tries++) {
    try {
      return await client.put(address, part, { timeout: PART_TIMEOUT });
    } catch (error) {
      if (tries === TRIES_A_PART || !(error instanceof ApiError && error.code === "unreachable")) throw error;
      await new Promise((resume) => setTimeout(resume, PAUSE_BETWEEN_TRIES));
    }
  }
}

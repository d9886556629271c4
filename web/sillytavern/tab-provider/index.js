/** Takes the calls of `tab` profiles from the service, one at a time, and hands in their answers. */

import { isNoAnswer } from "../pairing/route.js";
import { answerTo } from "./answer.js";
import { delay } from "./connection.js";

/** @import {Client} from "../../components/client.js" */
/** @import {TabRequest} from "./connection.js" */

const WHEN_UNNEEDED = 30_000;
const AFTER_FAILURE = 5000;
/** Shorter than the time for which a claim outlasts a broken connection. */
const WHILE_HOLDING_A_CLAIM = 1000;
const LONG_POLL = { query: { wait: true }, timeout: 15_000 };

/** @param {typeof import("../session.js").session} session */
export async function answerTabCalls(session) {
  let wake = () => {};
  let wasConnected = session.connected;
  session.profileSaved = () => wake();
  session.onStatus(() => {
    if (session.connected && !wasConnected) wake();
    wasConnected = session.connected;
  });
  for (;;) {
    const woken = new Promise((resolve) => {
      wake = () => resolve(null);
    });
    // A hidden tab stops syncing, so `connected` may be out of date, and calls are taken regardless of it.
    const pause = await (session.pairing ? takeOneCall(session.client).catch(() => AFTER_FAILURE) : WHEN_UNNEEDED);
    if (pause) await Promise.race([woken, delay(pause)]);
  }
}

/**
 * @param {Client} client
 * @returns {Promise<number>} How long to pause before asking for another.
 */
async function takeOneCall(client) {
  /** @type {{needed: boolean, claim: string | null, request: TabRequest}} */
  const { needed, claim, request } = await client.post("/tab/claim", undefined, LONG_POLL);
  if (!claim) return needed ? 0 : WHEN_UNNEEDED;
  const over = new AbortController();
  const lost = keepClaim(client, claim, over.signal);
  try {
    // Not every API can be stopped, so a call that is no longer wanted is left behind.
    const answer = await Promise.race([answerTo(request, over.signal), lost]);
    if (answer) await untilHeard(() => client.post("/tab/answer", { claim, answer }), over.signal);
  } finally {
    over.abort();
  }
  return 0;
}

/**
 * Resolves when the service no longer wants the answer.
 * @type {(client: Client, claim: string, over: AbortSignal) => Promise<null>}
 */
async function keepClaim(client, claim, over) {
  const renew = () => client.post("/tab/renew", { claim }, LONG_POLL);
  for (let wanted = true; wanted && !over.aborted; ) {
    wanted = (await untilHeard(renew, over).catch(() => null))?.wanted;
  }
  return null;
}

/**
 * Repeats a request while the service is down, because the model's reply is being paid for.
 * @type {(request: () => Promise<any>, over: AbortSignal) => Promise<any>}
 */
async function untilHeard(request, over) {
  for (;;) {
    try {
      return await request();
    } catch (/** @type {any} */ error) {
      if (over.aborted || !(isNoAnswer(error) || error.status === 503)) throw error;
      await delay(WHILE_HOLDING_A_CLAIM);
    }
  }
}

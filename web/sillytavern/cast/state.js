/**
 * Who is in the open chat, and whose book is whose, as the service last said.
 *
 * The copy lives in the chat's metadata. A reply therefore never waits for the service, and gets the right books
 * even on another device or in a fresh branch while the service is down.
 */

import { emitter } from "../../components/host.js";
import { context } from "../tavern-api.js";

/**
 * @typedef {{id: string, name: string, book: string | null, retired: boolean, active: boolean}} Member
 *
 * @typedef {object} Cast
 * @property {"group" | "narrator"} kind
 * @property {Member[]} members
 * @property {string[]} [chosen] An active cast that the service has not heard of yet.
 */

export const castChanges = emitter();

/**
 * The chat's cast. A solo chat has none.
 * @param {Record<string, any>} [metadata]
 * @returns {Cast | undefined}
 */
export const castIn = (metadata = context().chatMetadata) => metadata.lorewright_cast;

export const isNarrated = () => castIn()?.kind === "narrator";

/** @type {(members?: Member[]) => string[]} */
export const booksOf = (members = []) => [...new Set(members.flatMap(({ book }) => book ?? []))];

/** The ids of the Narrator's characters who are in the scene. */
export function activeCast() {
  const { members = [], chosen } = castIn() ?? {};
  return members.filter((one) => !one.retired && (chosen?.includes(one.id) ?? one.active)).map(({ id }) => id);
}

/** @param {string[]} ids Those of retired or removed members are passed over. */
export function chooseCast(ids) {
  const cast = castIn();
  const chosen = cast?.members.filter((one) => !one.retired && ids.includes(one.id)).map(({ id }) => id);
  if (!cast || String(chosen) === String(activeCast())) return;
  cast.chosen = chosen;
  castChanges.emit();
}

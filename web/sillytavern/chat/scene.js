/** The marked scene. It is kept on this device, so that marking one never rewrites the chat's file. */

import { emitter } from "../../components/host.js";
import { context, deviceStore, on } from "../tavern-api.js";

/**
 * @typedef {"start" | "end"} Edge
 * @typedef {{position: number, sent: unknown}} Marker Messages have no ids, so the date tells whether it has moved.
 * @typedef {{start?: Marker, end?: Marker}} Markers
 */

const changes = emitter();
/** @type {Markers} */
let markers = {};

export const onScene = changes.subscribe;

/** @returns {{start: number | null, end: number | null}} */
export function scene() {
  const [start, end] = [locate(markers.start), locate(markers.end)];
  return { start, end: start !== null && end !== null && end < start ? null : end };
}

/**
 * A marker that would turn the scene inside out clears the other one.
 * @param {Edge} edge
 * @param {number} position
 */
export function toggleMarker(edge, position) {
  const next = { ...scene(), [edge]: scene()[edge] === position ? null : position };
  if (next.start !== null && next.end !== null && next.start > next.end)
    next[edge === "start" ? "end" : "start"] = null;
  markScene(next);
}

/** @param {{start?: number | null, end?: number | null}} positions */
export function markScene({ start, end }) {
  markers = { start: markerAt(start), end: markerAt(end) };
  deviceStore.set(storeKey(), markers);
  changes.emit();
}

export function keepSceneWithItsChat() {
  async function restore() {
    const [key, earlier, blank] = [storeKey(), earlierKey(), {}];
    markers = blank;
    changes.emit();
    const stored = (await deviceStore.get(key)) ?? (await deviceStore.get(earlier));
    if (!stored || markers !== blank) return;
    markers = stored;
    changes.emit();
  }
  on(["CHAT_CHANGED"], () => void restore());
  restore();
}

/** The key has no owner, because renaming a character changes that. */
function storeKey() {
  const { chatId, chatMetadata } = context();
  return JSON.stringify(["scene markers", chatId, chatMetadata.integrity]);
}

/** Where release 0.1.0 kept the markers. */
function earlierKey() {
  const { groupId, characters, characterId, chatId } = context();
  return JSON.stringify(["scene", groupId || characters[characterId]?.avatar, chatId]);
}

/** @param {number | null} [position] */
function markerAt(position) {
  const message = context().chat[position ?? -1];
  return message && { position, sent: message.send_date };
}

/**
 * Where the marked message is now, or null if it was deleted.
 * @param {Marker} [marker]
 * @returns {number | null}
 */
function locate(marker) {
  if (!marker) return null;
  const { chat } = context();
  /** @param {any} message Each swipe has a date of its own. */
  const isIt = (message) => [message, ...(message.swipe_info ?? [])].some((one) => one?.send_date === marker.sent);
  if (chat[marker.position] && isIt(chat[marker.position])) return marker.position;
  const earlier = chat.slice(0, marker.position).findLastIndex(isIt);
  const found = earlier >= 0 ? earlier : chat.findIndex(isIt);
  return found >= 0 ? found : null;
}

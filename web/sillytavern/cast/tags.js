/** The note on a message of who was in its scene, under the key that Memory Books uses. */

/** @import {Message} from "../sync/open-chat.js" */

/**
 * @param {Message | undefined} message
 * @returns {string[] | undefined}
 */
export function tagOf(message) {
  const ids = message?.extra?.STMemoryBooks?.narratorCast?.memberIds;
  return Array.isArray(ids) ? ids : undefined;
}

/**
 * @param {Message} holder A message, or one item of its `swipe_info`.
 * @param {string[]} ids
 */
export function tag(holder, ids) {
  holder.extra ??= {};
  holder.extra.STMemoryBooks = { ...holder.extra.STMemoryBooks, narratorCast: { version: 1, memberIds: [...ids] } };
}

/** What a workspace needs before SillyTavern uses it. */

import { path } from "../../components/client.js";

/** @import {Host} from "../../components/host.js" */

/**
 * The first model is the one that the user already chats with.
 * @param {Host} host
 * @param {boolean} justPaired Otherwise a profile that the user has deleted in favour of their own stays deleted.
 */
export async function prepareWorkspace({ client, connections }, justPaired) {
  const profiles = await client.all("/profiles");
  if (profiles.length && !justPaired) return;
  const [offer] = (await connections?.()) ?? [];
  if (offer && !profiles.some(({ name }) => name === offer.name)) {
    await client.put(path`/profiles/${offer.name}`, offer.profile);
  }
}

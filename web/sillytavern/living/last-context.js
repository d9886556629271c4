/** The blocks last received for one speaker in one chat. They outlast a reload, for when the service does not answer. */

import { activeCast, isNarrated } from "../cast/state.js";
import { deviceStore } from "../tavern-api.js";

/** @import {Block} from "./injection.js" */

const STORE_KEY = "last contexts";
const MOST_KEPT = 60;

/** @type {Promise<unknown>} */
let writing = Promise.resolve();

/** @returns {Promise<{key: string, blocks: Block[]}[]>} The newest last. */
const storedContexts = async () => (await deviceStore.get(STORE_KEY)) ?? [];

export class LastContext {
  /**
   * @param {import("../pairing/link.js").Pairing} pairing
   * @param {import("../sync/open-chat.js").OpenChat} chat
   * @param {string} speaker A Narrator knows the secrets of whoever is in the scene, so is another with each cast.
   */
  constructor(pairing, { place, integrity }, speaker) {
    this.key = JSON.stringify([pairing.workspace, place, integrity, speaker, isNarrated() && activeCast()]);
  }

  async read() {
    await writing;
    return (await storedContexts()).find(({ key }) => key === this.key)?.blocks ?? [];
  }

  /**
   * Saves the blocks in the background and returns them. A repair note is for one reply only, and is not saved.
   * @param {Block[]} blocks
   */
  keep(blocks) {
    const entry = { key: this.key, blocks: blocks.filter(({ tier }) => tier !== "repair") };
    writing = writing.then(async () => {
      const others = (await storedContexts()).filter(({ key }) => key !== this.key);
      await deviceStore.set(STORE_KEY, [...others, entry].slice(-MOST_KEPT));
    });
    return blocks;
  }
}

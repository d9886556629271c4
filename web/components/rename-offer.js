/** The offer to change a name in memory, after it was changed in the chat's messages. The service asks until answered. */

import { path } from "./client.js";
import { action, h } from "./dom.js";

/**
 * @param {Pick<import("./host.js").Host, "client" | "notify" | "changed">} host
 * @param {{id: string, renames?: {old: string, new: string}[]}} chat
 */
export function renameOffers(host, { id, renames = [] }) {
  return renames.map(({ old, new: name }) => {
    /** @param {boolean} change_memory */
    const answer = (change_memory) => async () => {
      try {
        await host.client.post(path`/chats/${id}/renames`, { old, change_memory });
        if (change_memory) host.notify(`Memory now says “${name}” in place of “${old}”.`, "success");
      } finally {
        host.changed(); // it may have been answered on another device
      }
    };
    const question = `Change “${old}” to “${name}” in memory too?`;
    const why = `The name has changed in this chat's messages, but its memories and facts still say “${old}”.`;
    return h(
      "section",
      { class: "lw-card lw-stack", "aria-label": question },
      h("p", null, h("strong", null, question), ` ${why} Changing it costs no model call.`),
      h(
        "div",
        { class: "lw-row" },
        action(host, "Change it in memory", answer(true), { class: "lw-primary", "data-key": `rename ${old}` }),
        action(host, "Keep the old name", answer(false), { "data-key": `keep ${old}` }),
      ),
    );
  });
}

/** The question whether to forget chats that were deleted in SillyTavern. The service asks until it is answered. */

import { path } from "./client.js";
import { action, h } from "./dom.js";
import { count } from "./format.js";

const NAMED = 3;

/**
 * @param {Pick<import("./host.js").Host, "client" | "notify" | "changed">} host
 * @param {string[]} ids One answer goes for them all.
 */
export function deletedChatsQuestion(host, ids) {
  const [it, its] = ids.length === 1 ? ["it", "Its Memory Book stays"] : ["them", "Their Memory Books stay"];
  /** @param {boolean} forget */
  const answer = (forget) => async () => {
    try {
      // It may have been answered on another device.
      for (const { id } of await chatsToAskAbout(host.client)) {
        if (!ids.includes(id)) continue;
        if (forget) await host.client.delete(path`/chats/${id}`);
        else await host.client.patch(path`/chats/${id}`, { deleted_in_sillytavern: "kept" });
      }
    } finally {
      host.changed();
    }
  };
  const names = ids.slice(0, NAMED).map((id) => `“${id}”`);
  if (ids.length > NAMED) names.push(count(ids.length - NAMED, "more chat"));
  const question = `Forget the deleted ${ids.length === 1 ? "chat" : "chats"}?`;
  return h(
    "section",
    { class: "lw-card lw-stack lw-item", "aria-label": question },
    h(
      "p",
      null,
      h("strong", null, question),
      ` You deleted ${new Intl.ListFormat("en").format(names)} in SillyTavern, so no new chat will continue ${it}.`,
      ` Forgetting erases Lorewright's copy for good, and what later chats remember from ${it}. ${its}.`,
    ),
    h(
      "div",
      { class: "lw-row" },
      action(host, `Forget ${it}`, answer(true), { class: "lw-danger", "data-key": `forget ${ids[0]}` }),
      action(host, `Keep ${it}`, answer(false), { "data-key": `keep ${ids[0]}` }),
    ),
  );
}

/** @type {(client: import("./client.js").Client) => Promise<{id: string}[]>} */
export async function chatsToAskAbout(client) {
  const chats = await client.all("/chats", { deleted_in_sillytavern: "ask" });
  return chats.filter((chat) => chat.deleted_in_sillytavern === "ask"); // a service that is not updated yet lists all
}

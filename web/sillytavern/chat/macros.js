/** Macros that count the entries in the chat's Memory Book. */

import { path } from "../../components/client.js";
import { context } from "../tavern-api.js";
import { hasMemoryBooks } from "./memory-books.js";
import { follow } from "./view.js";

/** @import {Session} from "./index.js" */

const TIERS = ["scene memories", "arcs", "chapters", "books", "legends", "series", "epics"];
const COUNTS = [...TIERS.map((what, tier) => [`memtier${tier}`, what]), ["memclips", "clips"], ["memside", "trackers"]];

/** @param {Session} session */
export function installMacros(session) {
  /** @type {Record<string, string>} A macro cannot wait for an answer, so the counts are kept ready. */
  let values = {};
  follow(
    session,
    (view) => session.client.get(path`/chats/${view.id}/macros`),
    (answer) => {
      values = answer?.values ?? {};
    },
  );
  const prefixes = hasMemoryBooks() ? ["lw-"] : ["lw-", ""];
  for (const [name, what] of COUNTS) {
    const description = `How many ${what} the chat's Memory Book holds.`;
    for (const prefix of prefixes) registerMacro(prefix + name, () => values[name] ?? "0", description);
  }
}

/** @type {(name: string, handler: () => string, description: string) => void} */
export function registerMacro(name, handler, description) {
  const { macros, registerMacro: registerLegacy, powerUserSettings } = context();
  if (powerUserSettings.experimental_macro_engine) macros.register(name, { handler, description });
  else registerLegacy(name, handler, description);
}

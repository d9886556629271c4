/** Macros that count the entries in the chat's Memory Book. */

import { catalog } from "../../components/catalog.js";
import { withCatalog } from "../saved-catalog.js";
import { context } from "../tavern-api.js";
import { hasMemoryBooks } from "./memory-books.js";
import { followOpenChat } from "./view.js";

/** @import {Session} from "./index.js" */

/** @type {Set<string>} */
const registered = new Set();

/** Each macro's name, and what it counts. */
const countMacros = () => [
  ...catalog().consolidation_tiers.map((name, tier) => [
    `memtier${tier}`,
    tier ? name.replace(/s?$/, "s") : "scene memories",
  ]),
  ["memclips", "clips"],
  ["memside", "trackers"],
];

/** @param {Session} session */
export function installMacros(session) {
  /** @type {Record<string, string>} A macro cannot wait for an answer, so the counts are kept ready. */
  let values = {};
  followOpenChat(
    session,
    (view) => session.news(view.id),
    (answer) => {
      values = answer?.entry_counts ?? {};
    },
  );
  const prefixes = hasMemoryBooks() ? ["lw-"] : ["lw-", ""];
  withCatalog(() => {
    for (const [name, what] of countMacros()) {
      const description = `How many ${what} the chat's Memory Book holds.`;
      for (const prefix of prefixes) registerMacro(prefix + name, () => values[name] ?? "0", description);
    }
  });
}

/**
 * Registers a macro with SillyTavern, unless we have already registered that name.
 * @type {(name: string, handler: () => string, description: string) => void}
 */
export function registerMacro(name, handler, description) {
  if (registered.has(name)) return;
  registered.add(name);
  const { macros, registerMacro: registerLegacy, powerUserSettings } = context();
  if (powerUserSettings.experimental_macro_engine) macros.register(name, { handler, description });
  else registerLegacy(name, handler, description);
}

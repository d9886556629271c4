/** The service's catalog in the extension. This device keeps a copy, so macros work while the service is down. */

import { setCatalog } from "../components/catalog.js";
import { emitter } from "../components/host.js";
import { deviceStore } from "./tavern-api.js";

const STORE_KEY = "catalog";
const changes = emitter();

/** Resolves once the saved copy, if there is one, is in use. */
export const catalogRestored = deviceStore.get(STORE_KEY).then((saved) => saved && use(saved));

/**
 * Calls `listener` now, and whenever another catalog arrives.
 * @param {() => void} listener
 */
export function withCatalog(listener) {
  changes.subscribe(listener);
  listener();
}

/** @param {import("../components/client.js").Client} client */
export async function refreshCatalog(client) {
  const [fresh] = await Promise.all([client.get("/catalog"), catalogRestored]);
  use(fresh);
  await deviceStore.set(STORE_KEY, fresh);
}

/** @param {import("../components/catalog.js").Catalog} catalog */
function use(catalog) {
  setCatalog(catalog);
  changes.emit();
}

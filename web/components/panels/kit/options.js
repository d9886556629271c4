/** What there is to choose from on the service. */

import { path } from "../../client.js";

/** @import {Host} from "../../host.js" */
/** @import {Option} from "./form.js" */

/**
 * Everything in a collection, by name.
 * @type {(host: Host, route: string, ...first: Option[]) => Promise<Option[]>}
 */
export async function optionsAt(host, route, ...first) {
  const items = await host.client.all(route);
  return [...first, ...items.map((item) => /** @type {Option} */ ([item.key ?? item.name, item.name]))];
}

/** @type {(host: Host, chat: string) => Promise<any>} */
export const chatView = (host, chat) => host.client.get(path`/chats/${chat}`);

/** @type {(host: Host, book: string | null) => Promise<any[]>} */
export const entriesOf = async (host, book) => (book ? host.client.all(path`/books/${book}/entries`) : []);

/** @type {(entry: {uid: number, title: string, stale?: unknown}) => Option} */
export const entryOption = ({ uid, title, stale }) => [uid, `${title || `Entry ${uid}`}${stale ? " (stale)" : ""}`];

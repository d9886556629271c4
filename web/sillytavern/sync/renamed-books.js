/** Following a lorebook that was renamed in SillyTavern while its chat was closed. */

import { path } from "../../components/client.js";
import { context } from "../tavern-api.js";
import { readLorebook } from "./lorebook-file.js";

/**
 * Renames each of these books whose file has another name now. Otherwise the sync would write the old file again.
 * A renamed file still has the old name in its sync record.
 * @param {import("../../components/client.js").Client} client
 * @param {string} workspace
 * @param {(string | null)[]} names The books that a chat's own file names.
 */
export async function followRenamedBooks(client, workspace, names) {
  /** @type {string[]} */
  const here = context().getWorldInfoNames();
  const missing = new Set(names.filter((name) => name && !here.includes(name)));
  if (!missing.size) return;
  const known = new Set((await client.all("/books")).map(({ name }) => name));
  for (const name of here.filter((one) => !known.has(one))) {
    const record = (await readLorebook(name)).lorewright;
    if (record?.workspace === workspace && known.has(record.book) && missing.delete(record.book))
      await client.patch(path`/books/${record.book}`, { name });
    if (!missing.size) return;
  }
}

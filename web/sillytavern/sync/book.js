/** Syncing one lorebook: the user's edits go up first, so that what comes down already contains them. */

import { path } from "../../components/client.js";
import { withNewOverrides } from "../cast/ordering.js";
import { newNameOf } from "../cast/sync.js";
import { context, hash, toast } from "../tavern-api.js";
import { refreshEditor, replaceUnderEditor } from "./editor.js";
import { olderTabCopy, readLorebook, tabCopy, writeLorebook } from "./lorebook-file.js";
import { editsIn, fingerprint, markReceived, sameEntries } from "./sync-record.js";

/** @import {Client} from "../../components/client.js" */
/** @import {Feed} from "./news.js" */
/** @import {Change, Edit, SyncRecord, Lorebook} from "./sync-record.js" */
/** @typedef {{name: string, revision: number, awaited: boolean}} BookSummary */

export class BookSync {
  /**
   * @param {Client} client
   * @param {string} workspace
   * @param {BookSummary} book
   * @param {Feed} [feed] Changes that have come with the chat's news.
   */
  constructor(client, workspace, book, feed) {
    this.feed = feed;
    this.client = client;
    this.workspace = workspace;
    this.book = book;
    this.changesPath = path`/books/${book.name}/changes`;
  }

  /**
   * @param {boolean} wanted Without this, a lorebook that merely shares its name with the service's is left alone.
   * @returns {Promise<boolean>} False if the user edited it meanwhile, and it needs another turn.
   */
  async run(wanted) {
    const { name, awaited } = this.book;
    const saved = await readLorebook(name);
    if (!saved.lorewright && newNameOf(name)) return false; // it must not come back under its old name
    const inTab = structuredClone(tabCopy(name));
    const syncRecord = await this.#trustedRecord(saved);
    if (!syncRecord && !wanted && !awaited) return true;

    const edits = syncRecord ? this.#edits(saved, inTab) : editsIn(saved.entries, this.#blankRecord(), hash);
    if (awaited) await this.client.put(path`/books/${name}`, { ...saved, lorewright: undefined });
    else if (edits.length) await this.#push(edits, Boolean(syncRecord));

    // The pull starts early enough to return every entry that was sent, even one that changed nothing.
    const since = Math.min(syncRecord?.revision ?? 0, ...edits.map((edit) => (edit.base_revision ?? 1) - 1));
    const { changes, revision, fields } =
      (!awaited && !edits.length && this.#received(since)) || (await this.#pull(since));
    const stlo = withNewOverrides(saved.stlo, fields.stlo);
    const next = { ...fields, ...structuredClone(saved), ...(stlo && { stlo }) };
    next.lorewright = { ...(syncRecord ? structuredClone(syncRecord) : this.#blankRecord()), revision };
    delete next.lorewright.shown;
    for (const change of changes) {
      markReceived(next.lorewright, change, hash);
      if (change.entry) next.entries[change.uid] = change.entry;
      else delete next.entries[change.uid];
    }

    const hasNews = changes.length || stlo;
    const savedNow = hasNews ? await readLorebook(name) : saved;
    const live = tabCopy(name);
    if (
      !sameEntries(saved.entries, savedNow.entries, hash) ||
      (live && !sameEntries((inTab ?? saved).entries, live.entries, hash))
    ) {
      if (live?.lorewright) acknowledge(live.lorewright, edits, changes);
      return false;
    }
    const editorIsCurrent = syncRecord && sameEntries((live ?? saved).entries, next.entries, hash);
    if (live) replaceUnderEditor(name, live, next, edits);
    if (hasNews || (!syncRecord && context().getWorldInfoNames().includes(name))) await writeLorebook(name, next);
    // SillyTavern may have loaded the old file during the write, and never loads a book twice.
    const late = olderTabCopy(name, revision);
    if (late && sameEntries(saved.entries, late.entries, hash)) Object.assign(late, structuredClone(next));
    if (!editorIsCurrent) refreshEditor(name);
    return true;
  }

  /** @returns {SyncRecord} */
  #blankRecord() {
    return { workspace: this.workspace, book: this.book.name, revision: 0, received: {} };
  }

  /** @param {Lorebook | undefined} copy */
  #recordIn(copy) {
    const syncRecord = copy?.lorewright;
    return syncRecord?.workspace === this.workspace && syncRecord.book === this.book.name ? syncRecord : null;
  }

  /**
   * A service that was wiped, or restored from a backup, no longer has what the sync record says.
   * @param {Lorebook} saved
   */
  async #trustedRecord(saved) {
    const syncRecord = this.book.awaited ? null : this.#recordIn(saved);
    if (!syncRecord || syncRecord.revision <= this.book.revision) return syncRecord;
    return syncRecord.revision <= (await this.#pull(syncRecord.revision)).revision ? syncRecord : null;
  }

  /**
   * The file may hold another tab's edits and this tab's copy unsaved ones, each counted from its own sync record.
   * @param {...(Lorebook | undefined)} copies
   */
  #edits(...copies) {
    const edits = copies.flatMap((copy) => {
      const syncRecord = this.#recordIn(copy);
      return copy && syncRecord ? editsIn(copy.entries, syncRecord, hash) : [];
    });
    return [...new Map(edits.map((edit) => [edit.uid, edit])).values()];
  }

  /**
   * @param {Edit[]} edits
   * @param {boolean} reportConflicts
   */
  async #push(edits, reportConflicts) {
    const { conflicts } = await this.client.post(this.changesPath, { changes: edits });
    const titles = edits
      .filter(({ uid, entry }) => entry && conflicts.includes(uid))
      .map(({ entry }) => entry?.comment);
    if (reportConflicts && titles.length) {
      toast(`“${titles.join("”, “")}” changed while you edited. Your edit was kept; History has the other version.`);
    }
  }

  /**
   * What a pull would give, if the feed has all of it.
   * @param {number} since
   */
  #received(since) {
    const { feed, book } = this;
    if (!feed || feed.next || feed.revision !== book.revision || since < feed.since || since > feed.revision)
      return null;
    const { items, revision, fields } = structuredClone(feed);
    return { changes: items.filter((change) => change.revision > since), revision, fields };
  }

  /**
   * @param {number} since
   * @returns {Promise<{changes: Change[], revision: number, fields: Record<string, any>}>}
   */
  async #pull(since) {
    const { items, next, revision, fields } = await this.client.get(this.changesPath, { since, limit: 500 });
    const rest = next ? await this.#pull(revision) : { changes: [], revision, fields };
    return { ...rest, changes: [...items, ...rest.changes] };
  }
}

/**
 * Lets the user's next edit count from the one that was just sent. Otherwise undoing it would look like no edit.
 * @param {SyncRecord} syncRecord
 * @param {Edit[]} edits
 * @param {Change[]} changes
 */
function acknowledge(syncRecord, edits, changes) {
  for (const change of changes) {
    const edit = edits.find(({ uid }) => uid === change.uid);
    if (edit && fingerprint(edit.entry, hash) === fingerprint(change.entry, hash))
      markReceived(syncRecord, change, hash);
  }
}

/**
 * A lorebook's record of what it last received from the service.
 *
 * The record lives inside the lorebook. A tab that overwrites the file with an older copy therefore rolls the record
 * back with it: the entries that it dropped are simply received again, and never mistaken for the user's deletions.
 */

/** @import {Hash} from "./fingerprints.js" */

/**
 * @typedef {Record<string, any>} Entry
 * @typedef {{entries: Record<string, Entry>, lorewright?: SyncRecord, stlo?: object}} Lorebook
 *
 * @typedef {object} SyncRecord
 * @property {string} workspace
 * @property {string} book A duplicate or a renamed book carries a sync record that is not about it.
 * @property {number} revision
 * @property {Record<string, [revision: number, fingerprint: number]>} received By uid.
 * @property {Record<string, number>} [shown] By uid, the older revision whose text the open editor still shows.
 *
 * @typedef {{uid: number, base_revision: number | null, entry: Entry | null}} Edit
 * @typedef {{uid: number, revision: number, entry: Entry | null}} Change
 */

const AT_DEPTH = 4;

/**
 * What the user has added, changed or deleted since the sync record was written.
 * @param {Lorebook["entries"]} entries
 * @param {SyncRecord} syncRecord
 * @param {Hash} hash
 * @returns {Edit[]}
 */
export function editsIn(entries, { received, shown }, hash) {
  return Object.keys({ ...received, ...entries })
    .filter((uid) => fingerprint(entries[uid], hash) !== received[uid]?.[1])
    .map((uid) => ({
      uid: Number(uid),
      base_revision: shown?.[uid] ?? received[uid]?.[0] ?? null,
      entry: entries[uid] ?? null,
    }));
}

/**
 * Notes that the service has this version of an entry.
 * @param {SyncRecord} syncRecord
 * @param {Change} change
 * @param {Hash} hash
 */
export function markReceived({ received, shown }, { uid, revision, entry }, hash) {
  delete shown?.[uid];
  if (entry) received[uid] = [revision, Number(fingerprint(entry, hash))];
  else delete received[uid];
}

/**
 * A hash of an entry's content. Merely by showing an entry, SillyTavern's editor reorders its fields, fills in empty
 * ones and clears a role that its position does not use, so the hash ignores all three.
 * @param {Entry | null | undefined} entry
 * @param {Hash} hash
 */
export function fingerprint(entry, hash) {
  if (!entry) return undefined;
  const fields = Object.keys(entry).filter(
    (name) => !isEmpty(entry[name]) && (name !== "role" || entry.position === AT_DEPTH),
  );
  return hash(JSON.stringify(fields.sort().map((name) => [name, entry[name]])));
}

/**
 * @param {unknown} value
 * @returns {boolean}
 */
function isEmpty(value) {
  if (value === null || value === undefined || value === "") return true;
  return typeof value === "object" && Object.values(value).every((part) => part === false || isEmpty(part));
}

/**
 * @param {Lorebook["entries"]} one
 * @param {Lorebook["entries"]} other
 * @param {Hash} hash
 */
export function sameEntries(one, other, hash) {
  return Object.keys({ ...one, ...other }).every(
    (uid) => fingerprint(one[uid], hash) === fingerprint(other[uid], hash),
  );
}

import assert from "node:assert/strict";
import { test } from "node:test";
import { editsIn, fingerprint, markReceived, sameEntries } from "../../web/sillytavern/sync/sync-record.js";
import { forEachSeed, hash, range } from "./support.js";

const ENTRY = { content: "Mira has the key.", key: ["key"], position: 0 };

function recordOf(entries, revision) {
  const record = { received: {} };
  for (const [uid, entry] of Object.entries(entries)) markReceived(record, { uid, revision, entry }, hash);
  return record;
}

test("what the lorebook editor does to an entry that it only shows is no edit", () => {
  const empty = { group: "", sticky: null, triggers: [], characterFilter: { isExclude: false, names: [] } };
  const shown = { position: 0, key: ["key"], content: ENTRY.content, role: null, ...empty };
  assert.equal(fingerprint(shown, hash), fingerprint({ ...ENTRY, role: 1 }, hash));
});

test("false, zero and a new keyword are edits", () => {
  for (const change of [{ disable: false }, { order: 0 }, { key: ["key", "door"] }]) {
    assert.notEqual(fingerprint({ ...ENTRY, ...change }, hash), fingerprint(ENTRY, hash));
  }
});

test("the role counts for an entry that is placed at a depth", () => {
  const [system, user] = [0, 1].map((role) => fingerprint({ ...ENTRY, position: 4, role }, hash));
  assert.notEqual(system, user);
});

test("the hashed text stays as it is, because lorebooks hold fingerprints", () => {
  assert.equal(fingerprint(ENTRY, hash), hash('[["content","Mira has the key."],["key",["key"]],["position",0]]'));
});

test("an edit names the revision that it was made from", () => {
  const record = recordOf({ 0: ENTRY, 1: ENTRY, 2: ENTRY }, 7);
  const edited = { ...ENTRY, content: "Tom has it." };
  assert.deepEqual(editsIn({ 0: ENTRY, 1: edited, 3: ENTRY }, record, hash), [
    { uid: 1, base_revision: 7, entry: edited },
    { uid: 2, base_revision: 7, entry: null },
    { uid: 3, base_revision: null, entry: ENTRY },
  ]);
});

test("the edits turn the old book into the new one, and none is left once they are received", () => {
  forEachSeed((below) => {
    const entry = (uid) => [uid, { ...ENTRY, content: `text ${below(2)}` }];
    const [before, after] = range(2).map(() =>
      Object.fromEntries(
        range(4)
          .filter(() => below(4))
          .map(entry),
      ),
    );
    const record = recordOf(before, 1);
    const edits = editsIn(after, record, hash);
    assert.equal(sameEntries(before, after, hash), edits.length === 0);

    const result = { ...before };
    for (const { uid, entry } of edits) {
      if (entry) result[uid] = entry;
      else delete result[uid];
      markReceived(record, { uid, revision: 2, entry }, hash);
    }
    assert.deepEqual(result, after);
    assert.deepEqual(editsIn(after, record, hash), []);
  });
});

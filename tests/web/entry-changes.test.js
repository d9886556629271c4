import assert from "node:assert/strict";
import { test } from "node:test";
import { describeChanges } from "../../web/components/entry-changes.js";

test("an entry's changes are worded as in the editor, without defaults or bookkeeping", () => {
  const changes = describeChanges({
    role: { before: 0, after: null },
    lorewright: { before: { id: "a" }, after: { id: "b" } },
    position: { before: 0, after: 4 },
    preventRecursion: { before: false, after: true },
    key: { before: [], after: ["ferry", "salt"] },
    characterFilter: { before: null, after: { isExclude: true, names: ["Ivo"], tags: [] } },
  });
  assert.deepEqual(changes.map(Object.values), [
    ["Position", "Before the character", "At a depth in the chat"],
    ["Prevent recursion", "no", "yes"],
    ["Keywords", "none", "ferry, salt"],
    ["Only for", "none", "everyone but Ivo"],
  ]);
});

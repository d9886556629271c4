import assert from "node:assert/strict";
import { test } from "node:test";
import { movedCaret } from "../../web/sillytavern/sync/caret.js";

for (const [before, after] of [
  ["Eels.| Oars.", "Eels.| Oars. Salt."],
  ["Eels.\nOars, tw|\nRope.", "Salt.\nFish.\nOars, tw|\nTar."],
  ["|Eels.", "|Salt."],
]) {
  test(`the caret in ${JSON.stringify(before)} stays behind what was typed`, () => {
    assert.equal(movedCaret(before.replace("|", ""), after.replace("|", ""), before.indexOf("|")), after.indexOf("|"));
  });
}

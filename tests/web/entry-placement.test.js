import assert from "node:assert/strict";
import { test } from "node:test";
import { placeEntries } from "../../web/sillytavern/living/entry-placement.js";

const usual = { world: "Ferry", uid: 0, content: "Text.", position: 0, depth: 4, role: null, constant: false };
const memory = { ...usual, stmemorybooks: true };
const tracker = (constant) => ({ ...usual, constant: true, lorewright: { id: "t", set_by_prompt: { constant } } });

function placed(entries, told = []) {
  const lore = { chatLore: [...entries] };
  placeEntries(lore, told);
  return lore.chatLore;
}

test("our entries go to the tail, as copies", () => {
  const secret = { ...usual, lorewright: { id: "p", private: "m" } };
  for (const entry of [memory, secret, { ...usual, comment: "Tides [STMB Clip]" }, tracker(true)]) {
    assert.deepEqual(placed([Object.freeze(entry)]), [{ ...entry, position: 4, depth: 1, role: 0 }]);
  }
});

test("the user's own entries, places and constant entries stay", () => {
  const chosen = [{ position: 1 }, { position: 4 }, { depth: 2 }, { constant: true }];
  const entries = [usual, tracker(false), ...chosen.map((choice) => ({ ...memory, ...choice }))];
  assert.deepEqual(placed(entries), entries);
});

test("a memory that the blocks tell is left out with its copies, and no other", () => {
  const entries = [memory, { ...memory, world: "Maren", uid: 5 }, { ...memory, world: "Pell", content: "His view." }];
  assert.deepEqual(
    placed(entries, [{ book: "Ferry", uid: 0 }]).map(({ world }) => world),
    ["Pell"],
  );
});

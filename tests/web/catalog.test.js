import assert from "node:assert/strict";
import { test } from "node:test";
import { boundsAt, inputProps, optionsAmong } from "../../web/components/catalog.js";

test("a star in a path stands for one key, even a key with a dot", () => {
  const model = { "tiers.*.budget": { min: 0 }, budget: { min: 1 } };
  assert.deepEqual(boundsAt(model, ["tiers", "a.b", "budget"]), { min: 0 });
  assert.deepEqual(boundsAt(model, ["budget"]), { min: 1 });
  assert.equal(boundsAt(model, ["tiers", "budget"]), undefined);
  assert.equal(boundsAt(undefined, ["budget"]), undefined);
});

test("only a fractional number may be typed with decimals", () => {
  assert.equal(inputProps({ min: 0, fractional: true }).step, "any");
  assert.equal(inputProps({ min: 0 }).step, undefined);
});

test("the service decides which options there are, and the screen their words and order", () => {
  const worded = [
    [null, "None"],
    ["b", "Bee"],
    ["gone", "Gone"],
    ["a", "Ay"],
  ];
  const options = optionsAmong(worded, ["a", "b", "new"], (value) => value.toUpperCase());
  assert.deepEqual(options, [
    [null, "None"],
    ["b", "Bee"],
    ["a", "Ay"],
    ["new", "NEW"],
  ]);
});

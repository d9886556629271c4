import assert from "node:assert/strict";
import { test } from "node:test";
import { escapeMacros, unescapeMacros } from "../../web/sillytavern/living/macro-escape.js";
import { forEachSeed, range } from "./support.js";

const PIECES = ["{", "}", "{{", "}}", "\\", "<USER>", "char", " ", "<"];

test("escaped text holds nothing that SillyTavern expands, and unescaping restores it", () => {
  forEachSeed((below) => {
    const text = range(below(12))
      .map(() => PIECES[below(PIECES.length)])
      .join("");
    assert.doesNotMatch(escapeMacros(text), /\{\{|\}\}|\\[{}]|<USER>/);
    assert.equal(unescapeMacros(escapeMacros(text)), text);
  });
});

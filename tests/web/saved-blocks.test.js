import assert from "node:assert/strict";
import { test } from "node:test";
import { anchorBlocks, isSupportedBy, keepItems, toldBy } from "../../web/sillytavern/living/saved-blocks.js";
import { hash, range } from "./support.js";

const item = (line, ...messages) => ({ line, fact: line, mark: "", messages });
const section = (tier, ...items) => ({ tier, before: `<${tier}>`, after: "</>", items });
const sections = [
  section("long_term", item("typed"), item("read", [1, 1], [4, 5])),
  section("summary", item("all", [0, 7])),
  section("repair", item("once")),
];
const prints = range(8);
const saved = anchorBlocks([{ tier: "unified", sections }], prints, hash);
const textFor = (now) => keepItems(saved, isSupportedBy(now, hash)).map(({ text }) => text);

test("everything but the repair note is kept while its messages are, wherever they move", () => {
  assert.deepEqual(textFor([90, ...prints, 91]), ["<long_term>typed\nread</>\n\n<summary>all</>"]);
});

test("an edit or a deletion takes only the items that rest on that message", () => {
  assert.deepEqual(textFor(prints.with(2, 99)), ["<long_term>typed\nread</>"]);
  assert.deepEqual(textFor(prints.toSpliced(5, 1)), ["<long_term>typed</>"]);
});

test("a memory is told, and its entry left out, only while the entry is as it was", () => {
  const entry = { book: "Ferry", uid: 3 };
  const story = [{ tier: "summary", sections: [section("summary", { ...item("memory"), entry }, item("other"))] }];
  const kept = (print) =>
    keepItems(
      anchorBlocks(story, prints, hash, () => 1),
      isSupportedBy(prints, hash, () => print),
    );
  assert.deepEqual(toldBy(kept(1), [entry]), [entry]);
  assert.deepEqual([kept(2)[0].text, toldBy(kept(2), [entry])], ["<summary>other</>", []]);
});

test("a block without items is not sent", () => {
  assert.deepEqual(
    keepItems(saved, () => false),
    [],
  );
});

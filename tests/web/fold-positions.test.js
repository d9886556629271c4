import assert from "node:assert/strict";
import { test } from "node:test";
import { coveringFolds, locateFold, positionFinder, withSummaries } from "../../web/sillytavern/folds/positions.js";
import { anchorRange } from "../../web/sillytavern/sync/anchors.js";
import { forEachSeed, hash, message, range } from "./support.js";

const fold = (start, end, more) => ({ start, end, text: `${start}-${end}`, changed: [], uncovered: [], ...more });
const chatOf = (length, hidden = []) =>
  range(length).map((at) => message(`${at}`, { send_date: at, is_system: hidden.includes(at) }));
const copiesOf = (chat) => chat.filter((one) => !one.is_system).map((one, index) => ({ ...one, index }));

/** The texts that a prompt gets. */
function prompt(chat, folds, { copies = copiesOf(chat), continued } = {}) {
  const summaryMessage = ({ text }) => message(text);
  const how = { covering: coveringFolds(folds), positionOf: positionFinder(chat, false), summaryMessage, continued };
  return withSummaries(copies, how).map(({ mes }) => mes);
}

test("a fold moves with its messages, and so do its reworded positions", () => {
  forEachSeed((below) => {
    const [prints, start, length] = [range(20), 5 + below(5), 1 + below(5)];
    const anchored = anchorRange(fold(start, start + length - 1, { changed: [start] }), prints, hash);
    const [removed, added] = [below(5), range(below(5)).map((index) => 100 + index)];
    const now = [...prints.slice(0, start + length + below(4))].toSpliced(0, removed, ...added);
    const moved = start - removed + added.length;
    const found = locateFold(anchored, now, hash);
    assert.deepEqual([found.start, found.end, found.changed], [moved, moved + length - 1, [moved]]);
  });
});

test("a fold is not found after an edit, a deletion or an insertion within it", () => {
  forEachSeed((below) => {
    const [prints, start, length] = [range(12), below(5), 2 + below(5)];
    const anchored = anchorRange(fold(start, start + length - 1), prints, hash);
    const [any, inner] = [start + below(length), start + 1 + below(length - 1)];
    for (const now of [prints.with(any, 99), prints.toSpliced(any, 1), prints.toSpliced(inner, 0, 99)]) {
      assert.equal(locateFold(anchored, now, hash), null);
    }
  });
});

test("a fold stays in place when the same messages also come earlier", () => {
  const prints = [1, 2, 1, 2];
  assert.equal(locateFold(anchorRange(fold(2, 3), prints, hash), prints, hash).start, 2);
});

test("the outer fold is used, unless it has messages that its summary does not cover", () => {
  assert.deepEqual(prompt(chatOf(6), [fold(1, 4), fold(2, 3)]), ["0", "1-4", "5"]);
  assert.deepEqual(prompt(chatOf(6), [fold(1, 4, { uncovered: [4] }), fold(2, 3)]), ["0", "1", "2-3", "4", "5"]);
});

test("a reworded message and a continued message are sent after the summary", () => {
  const chat = chatOf(4);
  const copies = copiesOf(chat);
  assert.deepEqual(prompt(chat, [fold(0, 3, { changed: [1] })], { copies, continued: copies[3] }), ["0-3", "1", "3"]);
});

test("a message that another extension added is left alone", () => {
  const chat = chatOf(3);
  const copies = copiesOf(chat).toSpliced(1, 0, message("foreign", { index: 1 }));
  assert.deepEqual(prompt(chat, [fold(0, 2)], { copies }), ["0-2", "foreign"]);
});

test("a hidden tool call takes up a number only while tools are on", () => {
  const chat = chatOf(3, [1]);
  chat[1].extra = { tool_invocations: [{}] };
  assert.equal(positionFinder(chat, true)({ ...chat[2], index: 2 }), 2);
  assert.equal(positionFinder(chat, false)({ ...chat[2], index: 1 }), 2);
});

test("each visible message is in the prompt once and in order, as itself or in its summary", () => {
  forEachSeed((below) => {
    const hidden = range(20).filter(() => !below(3));
    const folds = [0, 5, 10, 15].filter(() => below(3)).map((at) => fold(at + below(3), at + 2 + below(3)));
    const standsFor = (at) => folds.find(({ start, end }) => start <= at && at <= end)?.text ?? `${at}`;
    const visible = range(20).filter((at) => !hidden.includes(at));
    assert.deepEqual(prompt(chatOf(20, hidden), folds), [...new Set(visible.map(standsFor))]);
  });
});

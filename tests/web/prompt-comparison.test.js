import assert from "node:assert/strict";
import { test } from "node:test";
import { asText, findHistory, reuseOf } from "../../web/sillytavern/living/prompt-comparison.js";
import { range } from "./support.js";

const line = (n) => `Line ${n}. ${"The ferry crosses. ".repeat(20)}`;

function sent({
  from = 0,
  to = 8,
  card = "A ferrywoman.",
  head = "Known: eels.",
  lore,
  speaker = "Maren",
  say = line,
}) {
  const offered = range(to).map((position) => ({ mes: say(position), position }));
  const [tail, history] = [`Recalled at ${to}: ${line(0)}`, offered.slice(from).map(({ mes }) => mes)];
  const parts = [lore, card, "Examples. ".repeat(40), head, ...history.toSpliced(-1, 0, tail)];
  const text = asText(parts.filter(Boolean).map((content) => ({ role: "system", content })));
  const insertions = [{ text: head }, { text: tail }, ...(lore ? [{ text: lore, book: "World" }] : [])];
  return { text, speaker, insertions, history: findHistory(text, offered) };
}

test("the history is found without the old messages that a block quotes", () => {
  const positions = ({ history }) => history.map(({ position }) => position);
  assert.deepEqual(positions(sent({})), range(8));
  assert.deepEqual(positions(sent({ from: 1 })), range(8).slice(1));
});

test("a message is found although SillyTavern has filled in its macros", () => {
  const offered = ["Hello, {{user}}.\r\n\r\nAll aboard.", "Reworded.", "Aye."].map((mes, position) => ({
    mes,
    position,
  }));
  assert.deepEqual(findHistory("Card.\nHello, Ivo.\nAll aboard.\nOtherwise.\nAye.", offered), [
    { at: 6, position: 0 },
    { at: 41, position: 2 },
  ]);
});

test("the first difference is put down to its cause", () => {
  const cause = (changes) => reuseOf(sent({}), sent({ to: 10, ...changes })).cause;
  assert.equal(cause({}), "tail");
  assert.equal(cause({ to: 6 }), "tail");
  assert.equal(cause({ head: "Known: gulls." }), "blocks");
  assert.equal(cause({ head: "Known: gulls.", from: 4 }), "blocks");
  assert.equal(cause({ from: 4 }), "history_start");
  assert.equal(cause({ card: "A pilot." }), "above_history");
  assert.equal(cause({ card: "A pilot.", head: "Known: gulls." }), "above_history");
  assert.equal(cause({ card: "A pilot.", speaker: "Pell" }), "speaker");
  assert.equal(cause({ say: (n) => (n === 2 ? "Edited." : line(n)) }), "within_history");
});

test("a lorebook is named, whether its entry came or went", () => {
  const [plain, withLore] = [sent({}), sent({ lore: "The tides." })];
  const expected = { reused: "system \n".length, cause: "lorebook", book: "World" };
  assert.deepEqual(reuseOf(plain, withLore), { ...expected, length: withLore.text.length });
  assert.deepEqual(reuseOf(withLore, plain), { ...expected, length: plain.text.length });
});

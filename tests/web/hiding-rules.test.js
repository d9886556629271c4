import assert from "node:assert/strict";
import { test } from "node:test";
import { storyPrinter } from "../../web/sillytavern/sync/fingerprints.js";
import { hiddenMessages, hidingChanges, tellsOfLater, UNHIDDEN } from "../../web/sillytavern/sync/hiding-rules.js";
import { hash, message, range } from "./support.js";

const prints = storyPrinter(hash);
const memory = (more) => ({ stmemorybooks: true, ...more });

/** All have one date. Memory 7 covers messages 0 and 1, and the user hid message 2. */
const chat = range(4).map((at) => message(`Line ${at} lied.`, { is_system: at < 3 }));
const known = hiddenMessages([{ start: 0, end: 1, uid: 7 }], chat, prints(chat));
const changes = (messages, entries) =>
  hidingChanges(known, messages, prints(messages), entries).map(({ at, hidden }) => [at, hidden]);
const changed = (at, more) => chat.with(at, { ...chat[at], ...more });

test("our messages come back when their memory is switched off, deleted or replaced, and the user's do not", () => {
  const circle = { 7: memory({ disable: true, disabledBySummaryId: 7 }) };
  for (const entries of [{ 7: memory({ disable: true }) }, {}, { 7: { content: "Lore." } }, circle]) {
    assert.deepEqual(changes(chat, entries), [
      [0, false],
      [1, false],
    ]);
  }
});

test("a summary stands in for the memory that it disabled", () => {
  assert.deepEqual(changes(chat, { 7: memory({ disable: true, disabledBySummaryId: 8 }), 8: memory() }), []);
});

test("only a message whose words changed is unhidden", () => {
  assert.deepEqual(changes(changed(1, { mes: "Line 1 died." }), { 7: memory() }), [[1, false]]);
  assert.deepEqual(changes(changed(1, { mes: "*line 1* lied!", name: "Tom" }), { 7: memory() }), []);
  assert.deepEqual(changes(chat.slice(1), { 7: memory() }), []);
});

test("what we unhid is hidden again, and what the user unhid is not", () => {
  assert.deepEqual(changes(changed(0, { is_system: false, [UNHIDDEN]: true }), { 7: memory() }), [[0, true]]);
  assert.deepEqual(changes(changed(0, { is_system: false }), { 7: memory() }), []);
});

test("a story fingerprint keeps the punctuation of numbers, the date and the attachments", () => {
  const texts = ["1.5", "15", "-15", "15%", "1 5"].map((text) => message(text));
  const all = [...texts, message("15", { send_date: "x" }), message("15", { extra: { files: [{ url: "a" }] } })];
  assert.equal(new Set(prints(all)).size, all.length);
});

test("a branch is given no entry that reaches beyond its end", () => {
  const book = [
    memory({ STMB_end: 4, STMB_chatId: "parent" }),
    memory({ STMB_end: 5, STMB_chatId: "parent" }),
    memory({ STMB_end: 90, STMB_chatId: "prequel" }),
    memory({ stmbSummary: true, stmbSourceEntryUids: ["0", "2"] }),
    memory({ stmbSummary: true, stmbSourceEntryUids: ["0", "1"] }),
    { comment: "Cargo (STMB SidePrompt)", STMB_sp_cargo_lastMsgId: 4 },
    { comment: "Crew (STMB SidePrompt)", STMB_sp_crew_lastMsgId: 9 },
    { comment: "Eels [STMB Clip]" },
    { comment: "Tolls" },
  ].map((entry, uid) => ({ uid, ...entry }));
  const kept = book.filter((entry) => !tellsOfLater(entry, book, { parent: "parent", shared: 5 }));
  assert.deepEqual(
    kept.map(({ uid }) => uid),
    [0, 2, 3, 5, 8],
  );
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { changesBetween } from "../../web/sillytavern/sync/delta.js";
import { fingerprinter } from "../../web/sillytavern/sync/fingerprints.js";
import { forEachSeed, hash, message, range } from "./support.js";

const fingerprints = fingerprinter(hash);
/** A capital letter is a hidden message. */
const chatOf = (letters) =>
  [...letters].map((letter) => message(letter.toLowerCase(), { is_system: /[A-Z]/.test(letter) }));
const delta = (before, after) => changesBetween(fingerprints(before), fingerprints(after), after);
const splice = (at, removed, added) => ({ op: "splice", at, delete: removed, messages: chatOf(added) });
const flags = (start, end, hidden, unhidden = false) => ({ op: "flags", start, end, hidden, unhidden });

/** What the service does with the changes. */
function applied(before, changes) {
  const chat = [...before];
  for (const change of changes) {
    if (change.op === "splice") {
      assert.ok(change.delete >= 0 && change.at + change.delete <= chat.length);
      chat.splice(change.at, change.delete, ...change.messages);
    } else {
      assert.ok(change.start <= change.end && change.end < chat.length);
      for (let at = change.start; at <= change.end; at++) chat[at] = { ...chat[at], is_system: change.hidden };
    }
  }
  return chat;
}

for (const [what, before, after, expected] of [
  ["an unchanged chat needs no change", "abC", "abC", []],
  ["a new message is one splice", "ab", "abc", [splice(2, 0, "c")]],
  ["an edit is one splice", "abc", "axc", [splice(1, 1, "x")]],
  ["a deletion is one splice", "abc", "bc", [splice(0, 1, "")]],
  ["a repeated message is one splice", "aa", "aaa", [splice(2, 0, "a")]],
  ["two edits are two splices", "abcde", "axcye", [splice(1, 1, "x"), splice(3, 1, "y")]],
  ["a later splice counts in the changed chat", "abcdefghi", "bcdefghix", [splice(0, 1, ""), splice(8, 0, "x")]],
  ["hiding is sent as ranges", "abcDe", "ABcde", [flags(0, 1, true), flags(3, 3, false)]],
  ["hiding beside new text is still flags", "abcd", "ABxde", [splice(2, 1, "x"), splice(4, 0, "e"), flags(0, 1, true)]],
  ["a moved message stays within one splice", "abcdefghij", "acdefghibj", [splice(1, 8, "cdefghib")]],
  ["so does one that was edited as it moved", "abcde", "acxde", [splice(1, 2, "cx")]],
]) {
  test(what, () => assert.deepEqual(delta(chatOf(before), chatOf(after)), expected));
}

test("our own unhiding is told apart from the user's", () => {
  const after = chatOf("abc");
  after[0].lorewright_unhidden = after[1].lorewright_unhidden = true;
  assert.deepEqual(delta(chatOf("ABC"), after), [flags(0, 1, false, true), flags(2, 2, false)]);
});

test("applying the changes to the old chat gives the new chat", () => {
  for (const letters of ["abAB", "abcdefghijklABCDEF"]) {
    forEachSeed((below) => {
      const [before, after] = range(2).map(() => chatOf(range(below(20)).map(() => letters[below(letters.length)])));
      assert.deepEqual(applied(before, delta(before, after)), after);
    });
  }
});

test("scattered changes in a long chat send only the new text, whatever is hidden with them", () => {
  forEachSeed((below) => {
    const before = range(60).map((index) => message(`old ${index}`, { is_system: below(2) === 0 }));
    const after = before.map((one) => (below(3) ? one : { ...one, is_system: !one.is_system }));
    for (const at of [57, 45, 30, 15, 0].filter(() => below(2))) {
      after.splice(at, below(4), ...range(below(3)).map((index) => message(`new ${at} ${index}`)));
    }
    const changes = delta(before, after);
    assert.deepEqual(applied(before, changes), after);
    assert.deepEqual(
      changes.flatMap((change) => change.messages ?? []),
      after.filter(({ mes }) => mes.startsWith("new")),
    );
  });
});

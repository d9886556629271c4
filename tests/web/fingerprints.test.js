import assert from "node:assert/strict";
import { test } from "node:test";
import { fingerprinter, splices } from "../../web/sillytavern/sync/fingerprints.js";
import { forEachSeed, hash, message, range } from "./support.js";

const fingerprints = fingerprinter(hash);
const printOf = (one) => fingerprints([one])[0];
const chatOf = (letters) => [...letters].map((letter) => message(letter));
const delta = (before, after) => splices(fingerprints(before), fingerprints(after), after);

test("a fingerprint changes with the speaker, text, date, hiding and type", () => {
  const changes = [
    {},
    { name: "Tom" },
    { mes: "b" },
    { send_date: "x" },
    { is_system: true },
    { extra: { type: "x" } },
  ];
  assert.equal(new Set(changes.map((change) => printOf(message("a", change)))).size, changes.length);
});

test("a fingerprint ignores what is not story", () => {
  const noise = { is_system: false, swipes: ["a", "b"], gen_started: "now", extra: { token_count: 7 } };
  assert.equal(printOf(message("a", noise)), printOf(message("a")));
});

test("the hashed text stays as it is, because browsers have stored fingerprints", () => {
  assert.equal(printOf(message("a")), hash('["Mira","a","today",false,null,null]'));
});

test("a message is hashed again only after it was edited", () => {
  const hashed = [];
  const counting = fingerprinter((text) => hashed.push(JSON.parse(text)[1]));
  const chat = chatOf("abc");
  counting(chat);
  chat[1].mes = "edited";
  assert.deepEqual(counting(chat), [1, 4, 3]);
  assert.deepEqual(hashed, ["a", "b", "c", "edited"]);
});

test("an unchanged chat needs no splice", () => {
  assert.deepEqual(delta(chatOf("abc"), chatOf("abc")), []);
  assert.deepEqual(delta([], []), []);
});

for (const [what, before, after, at, removed, added] of [
  ["a new message", "ab", "abc", 2, 0, "c"],
  ["an edit", "abc", "axc", 1, 1, "x"],
  ["a deletion", "abc", "bc", 0, 1, ""],
  ["a repeated message", "aa", "aaa", 2, 0, "a"],
  ["two edits", "abcde", "axcye", 1, 3, "xcy"],
]) {
  test(`${what} is one splice`, () => {
    const expected = { op: "splice", at, delete: removed, messages: chatOf(added) };
    assert.deepEqual(delta(chatOf(before), chatOf(after)), [expected]);
  });
}

test("applying the splices to the old chat gives the new chat", () => {
  forEachSeed((below) => {
    // With only two texts, the unchanged beginning and end often overlap.
    const [before, after] = range(2).map(() => chatOf(range(below(8)).map(() => "ab"[below(2)])));
    const result = [...before];
    for (const change of delta(before, after)) {
      assert.ok(change.delete >= 0 && change.at + change.delete <= before.length);
      result.splice(change.at, change.delete, ...change.messages);
    }
    assert.deepEqual(result, after);
  });
});

test("one change in a long chat sends only the changed messages", () => {
  forEachSeed((below) => {
    const before = range(30).map((index) => message(`old ${index}`));
    const [at, removed, messages] = [below(25), below(5), range(1 + below(3)).map((index) => message(`new ${index}`))];
    const after = before.toSpliced(at, removed, ...messages);
    assert.deepEqual(delta(before, after), [{ op: "splice", at, delete: removed, messages }]);
  });
});

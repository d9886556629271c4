import assert from "node:assert/strict";
import { test } from "node:test";
import { fingerprinter } from "../../web/sillytavern/sync/fingerprints.js";
import { hash, message } from "./support.js";

const fingerprints = fingerprinter(hash);
const printOf = (one) => fingerprints([one])[0];
const chatOf = (letters) => [...letters].map((letter) => message(letter));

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

import assert from "node:assert/strict";
import { test } from "node:test";
import { Attachments, filesOf } from "../../web/sillytavern/sync/attachments.js";
import { message } from "./support.js";

const attaching = (...urls) => message("See.", { extra: { files: urls.map((url) => ({ url })) } });
const textsIn = ({ copies }) => copies.flatMap(({ extra }) => extra.files.map(({ text }) => text));
const nothingStored = async () => [];

test("an older chat's one file is found, without calling the getter that SillyTavern has put in its place", () => {
  const retired = Object.defineProperty({}, "file", { get: () => assert.fail("SillyTavern logs a trace for this") });
  assert.deepEqual(filesOf(message("See.", { extra: retired })), []);
  assert.deepEqual(filesOf(message("See.", { extra: { file: { url: "a" } } })), [{ url: "a" }]);
});

test("a file is fetched once, and only the copy gets its text", async () => {
  const asked = [];
  const attachments = new Attachments(async (url) => asked.push(url) && `Text of ${url}`);
  const chat = [attaching("a"), attaching("a")];
  await attachments.withText(chat, nothingStored);
  assert.deepEqual(textsIn(await attachments.withText(chat, nothingStored)), ["Text of a", "Text of a"]);
  assert.deepEqual([asked, chat], [["a"], [attaching("a"), attaching("a")]]);
});

test("a text that would pass the limit in bytes is left out whole", async () => {
  const attachments = new Attachments(async (url) => (url === "small" ? "x" : "é".repeat(300_000)));
  const sent = await attachments.withText([attaching("a", "b", "small")], nothingStored);
  assert.deepEqual([textsIn(sent).map((text) => text?.length), sent.unread], [[300_000, undefined, 1], []]);
});

test("a file that cannot be fetched keeps the text that the service has, or is tried again", async () => {
  let works = false;
  const attachments = new Attachments(async () => (works ? "Fetched." : Promise.reject(new Error("Down."))));
  const stored = async () => [{}, message("See.", { extra: { files: [{ url: "a", text: "Stored." }] } })];
  const sent = await attachments.withText([attaching("a", "b")], stored);
  assert.deepEqual([textsIn(sent), sent.unread], [["Stored.", undefined], ["b"]]);
  works = true;
  assert.deepEqual(await attachments.load(sent.unread), []);
});

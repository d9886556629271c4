import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "../../web/components/client.js";
import { PART_BYTES, sendFile } from "../../web/components/upload.js";

async function requestsFor(pieces) {
  const requests = [];
  async function fetch(url, { body }) {
    requests.push({ url: new URL(url), body });
    return Response.json({ revision: 7 });
  }
  const client = new Client({ url: "http://service.invalid", token: "", fetch });
  assert.deepEqual(await sendFile(client, "put", "/chats/tale", pieces, { force: true }), { revision: 7 });
  return requests;
}

test("a small file goes in one request, even if it is empty", async () => {
  for (const pieces of [["a\n", "b\n"], []]) {
    const [only, ...others] = await requestsFor(pieces);
    assert.deepEqual([only.url.search, await only.body.text(), others], ["?force=true", pieces.join(""), []]);
  }
});

test("a large file goes in parts of bytes that join to the same file", async () => {
  const lines = ["x", "€".repeat(PART_BYTES / 4), "é".repeat(PART_BYTES / 4), "end"];
  for (const pieces of [lines, [new Blob(lines)]]) {
    const parts = await requestsFor(pieces);
    const { url, body } = parts.pop();
    const { upload, ...query } = Object.fromEntries(url.searchParams);
    assert.deepEqual([url.pathname, query, body], ["/v1/chats/tale", { force: "true", parts: "2" }, undefined]);
    assert.deepEqual(
      parts.map((part) => part.url.pathname),
      [0, 1].map((number) => `/v1/uploads/${upload}/${number}`),
    );
    assert.equal(parts[0].body.size, PART_BYTES);
    assert.ok((await new Blob(parts.map((part) => part.body)).text()) === lines.join(""));
  }
});

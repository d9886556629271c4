/** Every book, and one book's entries with their history and the jobs that can be undone. */

import { path } from "../../components/client.js";
import { confirmDialog } from "../../components/dialog.js";
import { action, button, empty, field, h } from "../../components/dom.js";
import { count } from "../../components/format.js";
import { anyOf, emitter } from "../../components/host.js";
import { UNDO } from "../../components/jobs/actions.js";
import { clearedWork, jobList, recentWork } from "../../components/jobs/list.js";
import { live } from "../../components/live.js";
import { formDialog } from "../../components/panels/kit/blocks.js";
import { text } from "../../components/panels/kit/fields.js";
import { goTo, link } from "../address.js";
import { entryLists } from "../entry.js";
import { bookFile, downloadButton, dropZone, filter, heading, section, stemOf } from "../parts.js";

/**
 * @import {Host} from "../../components/host.js"
 * @import {ShownEntry} from "../entry.js"
 */

/** @type {import("../shell.js").Page} */
export function booksPage(host, { book, show }) {
  if (book) return bookPage(host, book, show === "deleted");
  const help = "It becomes a book with the file's name.";
  const zone = dropZone(host, {
    label: "Drop a lorebook file here, or choose one",
    help,
    take: (file) => importBook(host, file),
  });
  return [heading("Books"), live(host, () => bookList(host)), zone];
}

/** @param {Host} host */
async function bookList(host) {
  const books = await host.client.all("/books");
  if (books.length === 0)
    return empty("No books yet. A chat gets one with its first memory: ", link("catch up on a chat", "catch-up"), ".");
  return books.map(({ name, read_only, awaited }) =>
    h(
      "article",
      { class: "lw-card lw-row" },
      h("h2", { class: "lw-grow", dir: "auto" }, link(name, "books", { book: name })),
      read_only && h("span", { class: "lw-pill" }, "Read-only"),
      awaited && h("span", { class: "lw-pill lw-warning" }, "File not sent yet"),
      !awaited && downloadButton(host, "Download", bookFile(name)),
    ),
  );
}

/**
 * @param {Host} host
 * @param {File} file
 */
async function importBook({ client }, file) {
  const book = stemOf(file);
  const exists = (await client.all("/books")).some(({ name, awaited }) => name === book && !awaited);
  const message = `“${book}” is already here. The file's entries replace their counterparts here, whose text stays in their history.`;
  if (exists && !(await confirmDialog({ title: "Update this book?", message, confirm: "Update" }))) return;
  await client.put(path`/books/${book}`, file);
  goTo("books", { book });
}

/**
 * @param {Host} host
 * @param {string} book
 * @param {boolean} deleted
 */
function bookPage(host, book, deleted) {
  const { client } = host;
  const entryList = entryLists(host);
  const search = h("input", { type: "search", oninput: () => typing.emit() });
  const typing = emitter();
  const entries = live(anyOf(host, { onChange: typing.subscribe }), async () => {
    /** @type {ShownEntry[]} */
    const all = await client.all(path`/books/${book}/entries`, { deleted });
    const wanted = search.value.trim().toLowerCase();
    // That a secret matches would give it away, so a private entry is found only by its title.
    const found = all.filter(({ kind, title, entry }) =>
      (kind === "private" ? [title] : [title, entry.content, entry.key]).join("\n").toLowerCase().includes(wanted),
    );
    if (found.length) return [h("p", { class: "lw-muted" }, count(found.length, "entry", "entries")), entryList(found)];
    if (all.length) return empty("No entry has those words. Try fewer.");
    return empty(
      deleted ? "Nothing has been deleted from this book." : "This book is empty. Memories arrive once a chat uses it.",
    );
  });
  const protection = live(host, async () => {
    const locked = (await client.all("/books")).some(({ name, read_only }) => name === book && read_only);
    const toggle = () => client.patch(path`/books/${book}`, { read_only: !locked }).then(host.changed);
    return action(host, locked ? "Let jobs write" : "Make read-only", toggle, { "data-key": "read-only" });
  });
  const undoable = jobList(host, {
    load: (wanted) => undoableWork(host, book, wanted),
    advice: () => "Jobs that write to this book are listed here, and each can be undone.",
  });
  const show = filter("Show", "show", [
    ["", "Entries"],
    ["deleted", "Deleted entries"],
  ]);
  return [
    heading(
      book,
      protection,
      downloadButton(host, "Download the book", bookFile(book)),
      button("Rename", () => renameBook(host, book)),
      action(host, "Delete the book", () => deleteBook(host, book), { class: "lw-danger" }),
    ),
    h(
      "div",
      { class: "lw-columns" },
      section("Entries", h("div", { class: "lw-row" }, field("Search", search), show), entries),
      section("Recent work", undoable.element),
    ),
  ];
}

/**
 * @param {Host} host
 * @param {string} book
 */
function renameBook(host, book) {
  const help =
    "Its chats follow it. SillyTavern gets a lorebook of the new name, and keeps the old file until you delete it.";
  formDialog(host, {
    title: "Rename the book",
    values: { name: book },
    fields: [text("name", "Name", { help })],
    confirm: "Rename",
    async submit({ name }) {
      const renamed = await host.client.patch(path`/books/${book}`, { name: name.trim() });
      goTo("books", { book: renamed.name });
    },
  });
}

/**
 * @param {Host} host
 * @param {string} book
 */
async function deleteBook({ client }, book) {
  const users = (await client.all("/chats")).filter((chat) => chat.book === book).length;
  const message = [
    `“${book}” is erased with every entry and its history. This cannot be undone.`,
    users > 0 && ` It is the book of ${count(users, "chat")}, whose messages will no longer count as remembered.`,
    " A copy in SillyTavern stays there.",
  ];
  if (!(await confirmDialog({ title: "Delete this book?", message, confirm: "Delete", danger: true }))) return;
  await client.delete(path`/books/${book}`);
  goTo("books");
}

/**
 * What the chats that use this book have saved, newest first.
 * @param {Host} host
 * @param {string} book
 * @param {number} wanted
 */
async function undoableWork({ client }, book, wanted) {
  const chats = (await client.all("/chats")).filter((chat) => chat.book === book);
  const work = (
    await Promise.all(chats.flatMap(({ id }) => [recentWork(client, id, wanted), clearedWork(client, id, wanted)]))
  ).flat();
  return work
    .filter((job) => (UNDO.offered(job) || job.undone_at) && (job.result?.book ?? book) === book)
    .sort((one, other) => Date.parse(other.created_at) - Date.parse(one.created_at));
}

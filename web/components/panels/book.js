/** Which book a chat's memories go to, and how far they have got. */

import { path } from "../client.js";
import { action, h } from "../dom.js";
import { count } from "../format.js";
import { live } from "../live.js";
import { formDialog, row, section, stack } from "./kit/blocks.js";
import { check, choice, number, text } from "./kit/fields.js";
import { chatView, optionsAt } from "./kit/options.js";
import { settingsForm } from "./kit/settings-form.js";

/** @import {Host} from "../host.js" */
/** @import {Values} from "./kit/form.js" */

/** Stands for "a book of another name" among the books. No name is a boolean. */
const NEW_BOOK = true;

/** @param {Host} host */
export function bookPanel(host) {
  const chat = host.chat();
  const settings = settingsForm(host, () => (values) => [
    check("auto_create_book", "Create a book when a chat has none"),
    values.auto_create_book &&
      text("book_name_template", "Name of a new book", { help: "You can use {{char}}, {{user}} and {{chat}}." }),
    check("copy_books_on_branch", "Give a branch its own copy of the book", {
      help: "The copy holds only what happened before the fork. Without this, a branch shares its parent's book.",
    }),
  ]);
  return stack(
    chat && live(host, async () => automationStatus(host, await chatView(host, chat))),
    section("New books", settings),
  );
}

/**
 * @param {Host} host
 * @param {Values} chat
 */
function automationStatus(host, chat) {
  const unbound = chat.settings.auto_create_book ? "none yet; the first memory creates one" : "none";
  const boundary = chat.highest_processed;
  const waiting = count(chat.message_count - (boundary ?? -1) - 1, "message");
  const reached = boundary === null ? "none yet" : `message ${boundary}`;
  /** @type {(label: string, value: string, change: () => unknown) => HTMLElement} */
  const line = (label, value, change) =>
    row(
      h("div", { class: "lw-grow" }, `${label}: `, h("strong", null, value)),
      action(host, "Change", change, { "aria-label": `Change ${label}`, "data-key": label }),
    );
  return [
    line("Memory Book", chat.book ?? unbound, () => chooseBook(host, chat)),
    line("Boundary", `${reached}, with ${waiting} to remember`, () => moveBoundary(host, chat)),
  ];
}

/** @type {(host: Host, chat: Values, patch: Values) => Promise<void>} */
const change = (host, chat, patch) => host.client.patch(path`/chats/${chat.id}`, patch).then(() => host.changed());

/** @type {(host: Host, chat: Values) => Promise<void>} */
async function chooseBook(host, chat) {
  const books = await optionsAt(host, "/books", [null, "None"], [NEW_BOOK, "Another book, by name…"]);
  formDialog(host, {
    title: "This chat's Memory Book",
    values: { book: chat.book },
    fields: ({ book }) => [
      choice("book", "Book", books, { help: "New memories go here. Saved ones stay in the book that they are in." }),
      book === NEW_BOOK && text("name", "Name", { help: "One of SillyTavern's lorebooks, or a new one." }),
    ],
    submit: ({ book, name }) => change(host, chat, { book: book === NEW_BOOK ? name.trim() : book }),
  });
}

/** @type {(host: Host, chat: Values) => void} */
function moveBoundary(host, chat) {
  formDialog(host, {
    title: "Move the boundary",
    values: { highest_processed: chat.highest_processed },
    fields: [
      number("highest_processed", "Last message that is dealt with", {
        help:
          "The next memory starts after it. Messages that you pass over are listed as a gap. " +
          "Leave it empty to start from the beginning.",
        blank: null,
        props: { min: 0, max: chat.message_count - 1 },
      }),
    ],
    submit: (patch) => change(host, chat, patch),
  });
}

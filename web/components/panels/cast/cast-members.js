/** A card for each character, with their book and what can be done about it. */

import { path } from "../../client.js";
import { confirmDialog } from "../../dialog.js";
import { action, empty, h } from "../../dom.js";
import { live } from "../../live.js";
import { formDialog, itemCard, note, pill, row } from "../kit/blocks.js";
import { text } from "../kit/fields.js";

/** @import {Child} from "../../dom.js" */
/** @import {Host} from "../../host.js" */
/** @import {Values} from "../kit/form.js" */
/** @typedef {{avatar: string, name: string, book: string, broken: boolean}} Lock */

/** @type {(...cards: Child[]) => HTMLElement} */
const cardList = (...cards) => h("ul", { class: "lw-list lw-stack" }, ...cards);

/**
 * A button on a character's card. The page is drawn again after it, and the button keeps the focus.
 * @type {(host: Host, id: string, label: string, work: () => Promise<unknown>) => HTMLElement}
 */
const control = (host, id, label, work) =>
  action(host, label, () => work().then(host.changed), { "data-key": `${label}:${id}` });

/**
 * A group's members, or a Narrator's cast.
 * @param {Host} host
 * @param {string} chat
 * @param {Values} cast
 */
export function memberCards(host, chat, cast) {
  const { client } = host;
  /** @param {string} id */
  const address = (id) => path`/chats/${chat}/cast/members/${id}`;

  /** @param {Values} member */
  function groupCard({ id, name, book, locked, broken }) {
    if (locked) return lockedCard(host, { avatar: id, name, book, broken }, "member");
    const assign = () => bookDialog(host, `${name}'s book`, { book }, (values) => client.put(address(id), values));
    return itemCard(name, {
      summary: book ?? "No book of their own",
      actions: [
        control(host, id, "Choose book", assign),
        book && control(host, id, "Lock", () => lock(host, { avatar: id, name, book })),
        book && control(host, id, "Clear", () => client.delete(address(id))),
      ],
    });
  }

  /** @type {(title: string, id: string, values: Values) => Promise<void>} */
  const edit = (title, id, values) => bookDialog(host, title, values, (edited) => client.put(address(id), edited));

  /** @param {Values} member */
  function narratorCard({ id, name, book, retired, active }) {
    async function remove() {
      const message =
        "Their book and its memories stay. To have them back later as the same person, retire them instead.";
      const question = { title: `Remove ${name}?`, message, confirm: "Remove", danger: true };
      if (await confirmDialog(question)) await client.delete(address(id));
    }
    return itemCard(name, {
      badges: retired ? pill("Retired") : active && pill("In the scene", "info"),
      summary: book ?? "No book yet",
      actions: [
        control(host, id, "Edit", () => edit(`Edit ${name}`, id, { name, book })),
        control(host, id, retired ? "Restore" : "Retire", () => client.put(address(id), { retired: !retired })),
        control(host, id, "Remove", remove),
      ],
    });
  }

  if (cast.kind === "group") return cardList(cast.members.map(groupCard));
  const add = () => edit("Add a character", newId(), { name: null, book: null });
  return [
    cast.members.length
      ? cardList(cast.members.map(narratorCard))
      : empty("Add the characters that the Narrator writes. Each needs a book of their own."),
    row(control(host, "new", "Add a character", add)),
  ];
}

/**
 * The chat's main book, which a solo chat in Manual can lock to its card.
 * @param {Host} host
 * @param {string} chat
 * @param {Values} cast
 */
export function lockCard(host, chat, { mode, group, book, lock: held, cards: [card] }) {
  if (mode !== "manual") return null;
  if (held) return cardList(lockedCard(host, { name: card?.name ?? held.avatar, ...held }, "main"));
  const choose = () =>
    bookDialog(host, "The main book", { book }, (values) => host.client.patch(path`/chats/${chat}`, values));
  return cardList(
    itemCard("Main book", {
      summary: book ?? "None yet",
      actions: [
        control(host, "main", "Choose book", choose),
        group === null && card && book && control(host, "main", "Lock", () => lock(host, { ...card, book })),
      ],
    }),
  );
}

/**
 * Every lock in the workspace.
 * @param {Host} host
 */
export function characterLocks(host) {
  return live(host, async () => {
    /** @type {Lock[]} */
    const locks = await host.client.all("/character-locks");
    return [
      note("A locked book follows its character into every chat that is in Manual."),
      locks.length > 0 && cardList(locks.map((one) => lockedCard(host, one, "lock"))),
    ];
  });
}

/** @type {(host: Host, lock: Lock, place: string) => HTMLElement} */
function lockedCard(host, { avatar, name, book, broken }, place) {
  const [address, id] = [path`/character-locks/${avatar}`, `${place}:${avatar}`];
  const repair = () =>
    bookDialog(host, `${name}'s locked book`, { book }, (values) => host.client.put(address, { name, ...values }));
  return itemCard(name, {
    badges: broken ? pill("Broken lock", "error") : pill("Locked", "info"),
    summary: broken ? `“${book}” is missing. No memory is made for ${name} until you repair or unlock it.` : book,
    actions: [
      broken && control(host, id, "Repair", repair),
      control(host, id, "Unlock", () => host.client.delete(address)),
    ],
  });
}

/** @type {(host: Host, lock: Omit<Lock, "broken">) => Promise<void>} */
async function lock(host, { avatar, name, book }) {
  const message = `${name} will use “${book}” in every chat that is in Manual, branches included. Unrelated stories would share memories.`;
  if (await confirmDialog({ title: `Lock this book to ${name}?`, message, confirm: "Lock" })) {
    await host.client.put(path`/character-locks/${avatar}`, { name, book });
  }
}

/**
 * Asks for a book, and for a name if `values` has one.
 * @type {(host: Host, title: string, values: Values, save: (values: Values) => Promise<unknown>) => Promise<void>}
 */
async function bookDialog(host, title, values, save) {
  const suggestions = (await host.client.all("/books")).map((book) => book.name);
  const help = "One of SillyTavern's lorebooks, or the name of a new one.";
  formDialog(host, {
    title,
    values,
    fields: ["name" in values && text("name", "Name"), text("book", "Book", { suggestions, help })],
    submit: (edited) => save({ ...edited, book: edited.book.trim() }).then(host.changed),
  });
}

/** A member's id is not made from the name, which can change or be given to someone else. */
function newId() {
  return Array.from(crypto.getRandomValues(new Uint32Array(2)), (part) => part.toString(36)).join("");
}

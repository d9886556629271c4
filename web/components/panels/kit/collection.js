/** The one editor for things that a user keeps by key: list, create, edit, duplicate, delete and restore. */

import { catalog } from "../../catalog.js";
import { path } from "../../client.js";
import { confirmDialog } from "../../dialog.js";
import { action, empty, h } from "../../dom.js";
import { live } from "../../live.js";
import { formDialog, itemCard, pill, row } from "./blocks.js";
import { withBounds } from "./form.js";

/** @import {Child, Props} from "../../dom.js" */
/** @import {Host} from "../../host.js" */
/** @import {Fields, Form, Values} from "./form.js" */

/**
 * @typedef {object} Collection
 * @property {string} route
 * @property {string} model Its name among the catalog's bounds.
 * @property {string} noun
 * @property {(item: Values | null) => Fields | Promise<Fields>} fields `item` is null for a new one.
 * @property {Values} blank A new item's values.
 * @property {string} [advice] Shown while there are none.
 * @property {(item: Values) => Child} [badges]
 * @property {(item: Values) => Child} [summary]
 * @property {(item: Values) => Child} [actions]
 * @property {(form: Form) => Child} [below] Goes under the form.
 * @property {(values: Values, item: Values | null) => Promise<unknown>} [save] In place of a plain `putItem`.
 */

/**
 * @param {Host} host
 * @param {Collection} collection
 */
export function collectionEditor(host, collection) {
  const { client } = host;
  const { route, noun, save = (values) => putItem(host, route, values) } = collection;
  /** @param {Values} item */
  const pathOf = (item) => route + path`/${item.key ?? item.name}`;

  /** @param {Values | null} item */
  async function edit(item) {
    formDialog(host, {
      title: item ? `Edit ${item.name}` : `New ${noun}`,
      fields: withBounds(catalog().bounds[collection.model], await collection.fields(item)),
      values: item ?? collection.blank,
      below: collection.below,
      submit: (values) => save(values, item).then(() => host.changed()),
    });
  }

  /** @param {Values} item */
  async function remove(item) {
    const [confirm, message] = item.built_in
      ? ["Restore", "It goes back to how it was built in, and your changes are lost."]
      : ["Delete", `This ${noun} cannot be brought back. Entries that were made with it stay.`];
    if (!(await confirmDialog({ title: `${confirm} ${item.name}?`, message, confirm, danger: true }))) return;
    await client.delete(pathOf(item));
    host.changed();
  }

  /** @param {Values} item */
  function card(item) {
    const duplicate = () => client.post(`${pathOf(item)}/duplicate`).then(() => host.changed());
    return itemCard(item.name, {
      badges: [
        collection.badges?.(item),
        item.built_in && pill(item.changed ? "Built in, changed" : "Built in"),
      ].flat(),
      summary: collection.summary?.(item),
      actions: [
        collection.actions?.(item),
        itemAction(host, item, "Edit", () => edit(item)),
        item.key && itemAction(host, item, "Duplicate", duplicate),
        (!item.built_in || item.changed) &&
          itemAction(host, item, item.built_in ? "Restore" : "Delete", () => remove(item), { class: "lw-danger" }),
      ].flat(),
    });
  }

  return live(host, async () => {
    const items = await client.all(route);
    return [
      items.length ? h("ul", { class: "lw-list lw-stack" }, items.map(card)) : empty(collection.advice),
      row(action(host, `New ${noun}`, () => edit(null), { "data-key": "new" })),
    ];
  });
}

/**
 * Saves an item as the service listed it. One without a key is new.
 * @type {(host: Host, route: string, item: Values) => Promise<unknown>}
 */
export async function putItem({ client }, route, { key, built_in: _builtIn, changed: _changed, ...body }) {
  return client.put(route + path`/${key ?? freeKey(body.name, await client.all(route))}`, body);
}

/**
 * A button on an item's card. It keeps the focus when the list is drawn again.
 * @type {(host: Host, item: Values, label: string, work: () => unknown, props?: Props) => HTMLElement}
 */
export const itemAction = (host, item, label, work, props) =>
  action(host, label, work, { "data-key": `${label}:${item.key ?? item.name}`, ...props });

/**
 * A key that reads like the name and overwrites nothing.
 * @param {string} name
 * @param {Values[]} items
 */
function freeKey(name, items) {
  const taken = new Set(items.map((item) => item.key));
  const words = name.toLowerCase().match(/[\p{L}\p{M}\p{N}]{1,20}/gu) ?? ["item"];
  const stem = words.slice(0, 6).join("-");
  let key = stem;
  for (let n = 2; taken.has(key); n++) key = `${stem}-${n}`;
  return key;
}

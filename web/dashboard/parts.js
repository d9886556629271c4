/** Small pieces that several pages share. */

import { path } from "../components/client.js";
import { action, busy, download, field, fill, h, select } from "../components/dom.js";
import { currentAddress, goTo } from "./address.js";

/**
 * @import {Child} from "../components/dom.js"
 * @import {Host} from "../components/host.js"
 */

/**
 * @param {string} title
 * @param {...Child} controls
 */
export function heading(title, ...controls) {
  return h("div", { class: "lw-row lw-controls lw-heading" }, h("h1", { dir: "auto" }, title), ...controls);
}

/**
 * @param {string} title
 * @param {...Child} content
 */
export function section(title, ...content) {
  return h("section", { class: "lw-stack lw-section", "aria-label": title }, h("h2", null, title), ...content);
}

/**
 * A choice that lives in the page's address.
 * @param {string} label
 * @param {string} name
 * @param {string[][]} choices The first is the default, with the value "".
 */
export function filter(label, name, choices) {
  const { page, query } = currentAddress();
  const onchange = () => goTo(page, { ...query, [name]: control.value });
  const control = select(choices, { value: query[name] ?? "", onchange, "data-key": `filter ${name}` });
  return field(label, control);
}

/**
 * A filter whose choices come from the service. It is drawn at once, so that it keeps the focus after a change.
 * @param {Host} host
 * @param {{label: string, name: string, any: string, load: () => Promise<string[][]>}} options
 */
export function loadedFilter(host, { label, name, any, load }) {
  const value = currentAddress().query[name];
  const element = filter(label, name, [["", any], ...(value ? [[value, value]] : [])]);
  const control = /** @type {HTMLSelectElement} */ (element.querySelector("select"));
  busy(host, control, async () => {
    fill(control, ...select([["", any], ...(await load())]).options).value = value ?? "";
  });
  return element;
}

/** @param {Host} host */
export function chatFilter(host) {
  const load = async () => (await host.client.all("/chats")).map(({ id }) => [id, id]);
  return loadedFilter(host, { label: "Chat", name: "chat", any: "All chats", load });
}

/**
 * Saves what the API answers at `address` as a file.
 * @param {Host} host
 * @param {string} label
 * @param {{address: string, name: string | ((host: Host) => Promise<string>)}} file
 * @param {string} [style]
 */
export function downloadButton(host, label, { address, name }, style) {
  const save = async () =>
    download(
      typeof name === "string" ? name : await name(host),
      await (await host.client.request("GET", address)).blob(),
    );
  return action(host, label, save, { class: style, "data-key": `download ${address}` });
}

/** @param {string} book */
export const bookFile = (book) => ({
  address: path`/books/${book}`,
  name: (/** @type {Host} */ host) => bookFileName(host, book),
});

/**
 * A book whose file was never sent lacks the user's entries. Under its own name, it would replace them on import.
 * @param {Host} host
 * @param {string} book
 */
async function bookFileName({ client }, book) {
  if (!(await client.all("/books")).some(({ name, awaited }) => name === book && awaited)) return `${book}.json`;
  if ((await client.get(path`/books/${book}/entries`, { limit: 1 })).items.length) return `${book} (new memories).json`;
  throw new Error(
    `Lorewright has only the name of “${book}”, so there is nothing to download. Add its file under Books.`,
  );
}

/** @param {File} file */
export const stemOf = (file) => file.name.replace(/(?<=.)\.[^.]*$/, "");

/**
 * Takes a file that is dropped on it or chosen.
 * @param {Host} host
 * @param {{label: string, help: string, take: (file: File) => Promise<void>}} options
 */
export function dropZone(host, { label, help, take }) {
  const input = h("input", { type: "file", class: "lw-unseen", onchange: () => accept(input.files?.[0]) });
  const zone = h(
    "label",
    { class: "lw-drop", ondragover, ondragleave, ondrop },
    input,
    h("strong", null, label),
    h("span", { class: "lw-muted" }, help),
  );

  /** @param {File} [file] */
  async function accept(file) {
    if (file) await busy(host, zone, () => take(file));
    input.value = ""; // or choosing the same file again would be no change
  }

  /** @param {DragEvent} event */
  function ondragover(event) {
    event.preventDefault();
    zone.classList.add("lw-over");
  }

  function ondragleave() {
    zone.classList.remove("lw-over");
  }

  /** @param {DragEvent} event */
  function ondrop(event) {
    event.preventDefault();
    ondragleave();
    accept(event.dataTransfer?.files[0]);
  }

  return zone;
}

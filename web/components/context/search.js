/** Searching a chat's facts, entries and messages, by words and by meaning. */

import { openDialog } from "../dialog.js";
import { button, empty, h, select } from "../dom.js";
import { joinWithDots } from "../format.js";
import { anyOf, emitter } from "../host.js";
import { live } from "../live.js";
import { Memory, openChat } from "../living/memory.js";
import { sourceButton } from "../living/source.js";
import { spoilerGuard } from "../living/spoilers.js";
import { tierLabel } from "../living/tiers.js";
import { note, pill, prose, row } from "../panels/kit/blocks.js";
import { indexStatus } from "./embeddings.js";

/**
 * @import {Host} from "../host.js"
 * @import {Values} from "../panels/kit/form.js"
 * @typedef {{q?: string, k?: number, min?: number}} Search `k` results at most, of which none matches under `min`.
 */

/** Each search may call an embedding server, so it waits for a pause in the typing. */
const TYPING_PAUSE = 300;
const LEAST_MATCH = 0.01;
const SOURCES = [
  ["", "Everything"],
  ["facts", "Facts"],
  ["entries", "Entries"],
  ["messages", "Messages"],
];

/** @type {(host: Host, search: Search) => import("../dialog.js").Dialog} */
export const openSearch = (host, search) =>
  openDialog({ title: "Search", body: searchView(new Memory(host, openChat(host)), search) });

/**
 * @param {Memory} memory
 * @param {Search} [search]
 */
export function searchView(memory, { q = "", k = 20, min } = {}) {
  const searches = emitter();
  function search() {
    q = words.value.trim();
    searches.emit();
  }
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => event.key === "Enter" && !event.isComposing && search();
  let pause = 0;
  function oninput() {
    clearTimeout(pause);
    pause = setTimeout(search, TYPING_PAUSE);
  }
  const words = h("input", {
    type: "search",
    class: "lw-input",
    "aria-label": "Search for",
    value: q,
    onkeydown,
    oninput,
  });
  const source = select(SOURCES, { "aria-label": "Search in", onchange: search });
  const results = live(anyOf(memory, { onChange: searches.subscribe }), async () => {
    if (!q) return note("Ask in your own words, such as: who has the key?");
    const { items, index } = await memory.get("/search", {
      q,
      k,
      min: Math.max(min ?? 0, LEAST_MATCH),
      source: source.value || null,
    });
    items.sort((/** @type {Values} */ one, /** @type {Values} */ other) => other.match - one.match);
    const cards = items.map((/** @type {Values} */ hit) => hitCard(memory, hit));
    return [
      items.length ? h("ol", { class: "lw-list lw-stack" }, cards) : empty("Nothing matches."),
      // That a spoiler matches would itself give something away, so the guard does not say.
      spoilerGuard(memory),
      indexStatus(index),
    ];
  });
  return [h("div", { class: "lw-row lw-filters" }, words, source, button("Search", search)), results];
}

/** @type {(memory: Memory, hit: Values) => HTMLElement} */
function hitCard(memory, { source, text, match, position, speaker, book, title, tier, status }) {
  const origin = { facts: tier && tierLabel(tier), entries: joinWithDots(book, title), messages: speaker }[
    String(source)
  ];
  return h(
    "li",
    { class: "lw-card lw-fact lw-item lw-stack" },
    prose(text),
    row(
      pill(`${Math.round(match * 100)}% match`),
      h("span", { class: "lw-muted lw-grow" }, joinWithDots(origin, status !== "active" && status)),
      source === "messages" && sourceButton(memory, { start: position, end: position }),
    ),
  );
}

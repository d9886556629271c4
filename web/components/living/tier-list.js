/** One tier's items, a page at a time, with the ways to fill and to empty it. */

import { confirmDialog } from "../dialog.js";
import { action, empty, h, select } from "../dom.js";
import { sentenceCase } from "../format.js";
import { live } from "../live.js";
import { note, row, stack } from "../panels/kit/blocks.js";
import { paged } from "../panels/kit/pages.js";
import { openEditor } from "./editor.js";
import { factList } from "./fact.js";
import { narrationProgress } from "./narration.js";
import { spoilerGuard } from "./spoilers.js";
import { refreshButtons } from "./start-jobs.js";
import { TIERS, typeName } from "./tiers.js";

/** @import {Memory} from "./memory.js" */

export const PAGE = 20;
/** These hold one item for a chat or a character, so there is nothing to look for. */
const SHORT = ["summary", "canon", "profiles"];
/** @type {Record<string, string[]>} What an item can be besides active or deleted. */
const PUT_ASIDE = {
  long_term: ["archived", "retired"],
  session: ["archived", "retired"],
  scenes: ["archived"],
  arcs: ["resolved", "archived"],
  knowledge: ["retired"],
};
/** @type {Record<string, string>} */
const STATUS_NOTES = {
  archived: "Over the cap. Search and recall still find these, and they come back when there is room.",
  retired: "Replaced by something newer, and no longer sent.",
};
const EACH_MEMBERS_OWN = ["long_term", "canon", "relationships", "knowledge"];
/** @type {Record<string, string>} */
const ALSO_CLEARED = {
  long_term: "Relationships and canon go with it, in every chat.",
  entities: "A name that a fact still mentions stays listed, without its type and other names.",
};

/** @type {(memory: Memory, tier: string) => HTMLElement} */
export function tierList(memory, tier) {
  const { types = [], noun, about } = TIERS[tier];
  const onchange = () => list.rewind();
  const statuses = ["active", ...(PUT_ASIDE[tier] ?? []), "deleted"].map((one) => [one, sentenceCase(one)]);
  const status = select(statuses, { "aria-label": "Show", onchange });
  const type = select([["", "Any type"], ...types.map((one) => [one, typeName(one)])], {
    "aria-label": "Type",
    onchange,
  });
  const words = filterBox(onchange);
  const query = () => ({ tier, status: status.value, type: type.value || null, q: words.value || null });

  const list = paged(
    memory,
    (cursor) => memory.get("/facts", { ...query(), newest_first: true, limit: PAGE, cursor }),
    ({ items }) => {
      const narrowed = status.selectedIndex || type.value || words.value;
      return [
        STATUS_NOTES[status.value] && note(STATUS_NOTES[status.value]),
        items.length ? factList(memory, items) : empty(narrowed ? "Nothing matches." : "Nothing here yet."),
      ];
    },
  );
  const guard = live(memory, async () => {
    const { spoilers } = (await memory.overview()).tiers[tier];
    return (spoilers > 0 || tier === "knowledge") && spoilerGuard(memory, spoilers);
  });
  return stack(
    note(tier === "state" ? `${about} Start a card under Entities.` : about),
    row(
      tier !== "state" && action(memory.host, `Add ${noun}`, () => add(memory, tier)),
      refreshButtons(memory, tier),
      clearButton(memory, tier),
    ),
    h("div", { class: "lw-row lw-filters" }, !SHORT.includes(tier) && words, types.length > 0 && type, status),
    list.element,
    narrationProgress(memory, tier),
    guard,
  );
}

/**
 * A second summary or canon would take the place of the first, so that one is edited instead.
 * @type {(memory: Memory, tier: string) => Promise<void>}
 */
async function add(memory, tier) {
  const single = SHORT.includes(tier) && (tier === "summary" || memory.character || !memory.isGroup);
  const [existing] = single ? (await memory.get("/facts", { tier })).items : [];
  await openEditor(memory, tier, existing);
}

/** @param {() => void} oninput */
export const filterBox = (oninput) =>
  h("input", { type: "search", class: "lw-input", placeholder: "Filter", "aria-label": "Filter", oninput });

/** @type {(memory: Memory, tier: string) => HTMLElement} */
export function clearButton(memory, tier) {
  async function clear() {
    const character = EACH_MEMBERS_OWN.includes(tier) ? memory.character : null;
    const whose = memory.isGroup ? ` for ${character ?? "everyone"}` : "";
    const message = `Everything in it is erased${whose}, with its history. This cannot be undone. ${ALSO_CLEARED[tier] ?? ""}`;
    const question = { title: `Clear ${TIERS[tier].title}?`, message, confirm: "Clear", danger: true };
    if (await confirmDialog(question)) await memory.send("DELETE", "/facts", undefined, { tier, character });
  }
  return action(memory.host, "Clear", clear, { class: "lw-danger lw-quiet" });
}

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
import { tierNamed, typeOptions } from "./tiers.js";

/** @import {Memory} from "./memory.js" */

export const PAGE = 20;
export const WHAT_CAN_BE_RESTORED =
  "What you typed, corrected or imported can be restored under Deleted. The rest is gone for good.";
/** @type {Record<string, string>} */
const STATUS_NOTES = {
  archived: "Over the cap. Search and recall still find these, and they come back when there is room.",
  retired: "These have ended or been replaced by something newer, and are no longer sent.",
};
/** @type {Record<string, string>} */
const ALSO_CLEARED = {
  long_term: "Relationships, canon, the clock and deadlines go with it.",
  entities: "A name that a fact still mentions stays listed, without its type and other names.",
};

/** @type {(memory: Memory, tier: string) => HTMLElement} */
export function tierList(memory, tier) {
  const { noun, about, statuses, is_single, types } = tierNamed(tier);
  const typeChoices = typeOptions(tier);
  const hasSpoilerTypes = Object.values(types).some(({ spoiler }) => spoiler);
  const onchange = () => list.rewind();
  const status = select(
    statuses.map((one) => [one, one === "retired" ? "Ended or replaced" : sentenceCase(one)]),
    { "aria-label": "Show", onchange },
  );
  const type = select([["", "Any type"], ...typeChoices], { "aria-label": "Type", onchange });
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
    return (spoilers > 0 || hasSpoilerTypes) && spoilerGuard(memory, spoilers);
  });
  return stack(
    note(tier === "state" ? `${about} Start a card under Entities.` : about),
    row(
      tier !== "state" &&
        action(memory.host, tier === "clock" ? "Set the time" : `Add ${noun}`, () => addItem(memory, tier)),
      refreshButtons(memory, tier),
      clearButton(memory, tier),
    ),
    h("div", { class: "lw-row lw-filters" }, !is_single && words, typeChoices.length > 0 && type, status),
    list.element,
    narrationProgress(memory, tier),
    guard,
  );
}

/**
 * A second summary, canon or clock would take the place of the first, so that one is edited instead.
 * @type {(memory: Memory, tier: string) => Promise<void>}
 */
export async function addItem(memory, tier) {
  const { is_single, needs_character } = tierNamed(tier);
  const single = is_single && (!needs_character || memory.character || !memory.isGroup);
  const [existing] = single ? (await memory.get("/facts", { tier })).items : [];
  await openEditor(memory, tier, existing);
}

/** @param {() => void} oninput */
export const filterBox = (oninput) =>
  h("input", { type: "search", class: "lw-input", placeholder: "Filter", "aria-label": "Filter", oninput });

/** @type {(memory: Memory, tier: string) => HTMLElement} */
export function clearButton(memory, tier) {
  async function clear() {
    const { label, stored_per_member } = tierNamed(tier);
    const character = stored_per_member ? memory.character : null;
    const whose = memory.isGroup ? ` for ${character ? memory.nameOf(character) : "everyone"}` : "";
    const message = `Everything in it is erased${whose}, with its history. ${ALSO_CLEARED[tier] ?? ""} Other stories keep what they learnt. ${WHAT_CAN_BE_RESTORED}`;
    const question = { title: `Clear ${label}?`, message, confirm: "Clear", danger: true };
    if (await confirmDialog(question)) await memory.send("DELETE", "/facts", undefined, { tier, character });
  }
  return action(memory.host, "Clear", clear, { class: "lw-danger lw-quiet" });
}

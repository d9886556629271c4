/** What memory put into the prompt, what it left out, and why. */

import { empty, h, select } from "../dom.js";
import { count, formatTime, joinWithDots, sentenceCase } from "../format.js";
import { anyOf } from "../host.js";
import { changesOf, live } from "../live.js";
import { sourceButton } from "../living/source.js";
import { spoilerGuard } from "../living/spoilers.js";
import { POSITIONS, tierLabel } from "../living/tiers.js";
import { note, pill, prose, row, stack } from "../panels/kit/blocks.js";
import { expander } from "../panels/kit/lazy.js";
import { reuseNote } from "./prompt-reuse.js";
import { barOf, nextTurn } from "./token-bar.js";

/**
 * @import {Values} from "../panels/kit/form.js"
 * @import {Memory} from "../living/memory.js"
 */

const TURNS = [
  ["last", "The last turn"],
  ["next", "The next turn, as things stand"],
];
const NOTHING_YET = "Nothing has been sent yet. It shows here after the next reply in SillyTavern.";

/** @param {Memory} memory */
export function turnView(memory) {
  const which = select(TURNS, { "aria-label": "Which turn" });
  const whose = select([], { "aria-label": "Whose turn" });
  const filters = row(which);
  /** @type {Set<string>} The parts that are unfolded stay so when the turn is drawn again. */
  const opened = new Set();

  /** @type {typeof expander} */
  function part(title, render, beside) {
    const details = expander(title, render, beside);
    details.addEventListener("toggle", () => (details.open ? opened.add(title) : opened.delete(title)));
    details.open = opened.has(title);
    return details;
  }

  /** @type {(turn: Values, tier: string) => HTMLElement} */
  function tierPart({ blocks, items }, tier) {
    const block = blocks.find((/** @type {Values} */ block) => block.tier === tier);
    const own = items.filter((/** @type {Values} */ item) => item.tier === tier);
    const cards = () => own.map((/** @type {Values} */ item) => itemCard(memory, item));
    const render = () => stack(block && blockView(block), h("ul", { class: "lw-list lw-stack" }, cards()));
    return part(tierLabel(tier), render, block && h("span", { class: "lw-muted" }, count(block.tokens, "token")));
  }

  /** @param {string[]} speakers Everyone who has had a turn. */
  function offerSpeakers(speakers) {
    const known = new Set([...whose.options].map(({ value }) => value));
    if (!known.size) whose.add(new Option("Whoever spoke last", ""));
    for (const name of speakers.filter((name) => !known.has(name))) whose.add(new Option(name, name));
    if (speakers.length > 1 && !whose.parentNode) filters.append(whose);
  }

  const turn = live(anyOf(memory, changesOf(which), changesOf(whose)), async () => {
    const [isLast, speaker] = [which.value === "last", whose.value || null];
    const turn = await (isLast ? lastTurn(memory, speaker) : nextTurn(memory, speaker));
    if (!turn) return [empty(NOTHING_YET), reuseNote(memory, null)];
    offerSpeakers(turn.speakers);
    /** @type {Values[]} */
    const everything = [...turn.blocks, ...turn.items];
    const tiers = [...new Set(everything.map(({ tier }) => tier))];
    return [
      isLast && barOf(turn, "Last turn"),
      note(
        joinWithDots(
          turn.speaker && `For ${turn.speaker}`,
          `after ${count(turn.message_count, "message")}`,
          formatTime(turn.at),
        ),
      ),
      isLast && reuseNote(memory, turn),
      turn.why_no_recall && note(`Nothing was recalled. ${turn.why_no_recall}`),
      turn.hidden_left_out > 0 && note(`Recall left out ${count(turn.hidden_left_out, "message")} that you hid.`),
      tiers.length ? h("div", null, ...tiers.map((tier) => tierPart(turn, tier))) : empty("There is nothing to send."),
      (memory.spoilers || everything.some(({ withheld }) => withheld)) && spoilerGuard(memory),
    ];
  });
  return [filters, turn];
}

/** @type {(memory: Memory, speaker: string | null) => Promise<Values | null>} */
const lastTurn = (memory, speaker) =>
  memory
    .get("/context/last", { speaker })
    .catch((error) => (error.code === "no_context_yet" ? null : Promise.reject(error)));

/** @param {Values} block */
function blockView({ text, position, depth, role, macro, withheld }) {
  const place = joinWithDots(POSITIONS[position], position === "in_chat" && `depth ${depth}`, sentenceCase(role));
  return [
    note(macro ? "Placed by its macro" : place),
    withheld ? note("Its text holds a spoiler.") : h("pre", { class: "lw-raw", tabindex: 0, dir: "auto" }, text),
  ];
}

/** @type {(memory: Memory, item: Values) => HTMLElement} */
const itemCard = (memory, { text, tokens, included, why, position, withheld }) =>
  h(
    "li",
    { class: "lw-card lw-fact lw-item lw-stack" },
    withheld ? note("A spoiler.") : prose(text),
    row(
      included ? pill("Sent", "success") : pill("Left out", "warning"),
      h("span", { class: "lw-muted lw-grow" }, joinWithDots(count(tokens, "token"), !withheld && why)),
      position !== null && sourceButton(memory, { start: position, end: position }),
    ),
  );

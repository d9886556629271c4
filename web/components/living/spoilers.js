/** The spoiler guard: secrets and false beliefs are shown only to a user who has said twice that they want them. */

import { catalog } from "../catalog.js";
import { confirmDialog } from "../dialog.js";
import { action, button, fill, h, problem } from "../dom.js";
import { count } from "../format.js";
import { emitter } from "../host.js";

/** @import {Memory} from "./memory.js" */

const confirmSpoilers = () =>
  confirmDialog({
    title: "Show spoilers?",
    message:
      "You will see the characters' secrets, what they wrongly believe and what they do not know. That can give away a mystery.",
    confirm: "Show spoilers",
    danger: true,
  });

/**
 * @param {Pick<Memory, "host" | "spoilers" | "setView">} memory
 * @param {number} [number] How many there are, where that is known.
 */
export function spoilerGuard(memory, number) {
  const toggle = async () => memory.setView({ spoilers: !memory.spoilers && (await confirmSpoilers()) });
  const what = number === undefined ? "Any spoilers" : count(number, "spoiler");
  const told = `${what} ${number === 1 ? "is" : "are"} ${memory.spoilers ? "shown" : "hidden"}.`;
  const label = memory.spoilers ? "Hide spoilers" : "Show spoilers";
  return h(
    "div",
    { class: "lw-row lw-spoilers", role: "group", "aria-label": "Spoilers" },
    h("span", { class: "lw-muted lw-grow" }, number === 0 ? "No secrets or false beliefs so far." : told),
    number !== 0 && action(memory.host, label, toggle, { class: "lw-quiet", "data-key": "spoilers" }),
  );
}

/**
 * A block that is drawn only once the user agrees to see spoilers.
 * @param {string} notice Says what is hidden.
 * @param {() => import("../dom.js").Child} draw
 * @param {{shown?: boolean}} [state] Keeps the user's answer for a block that is drawn again.
 */
export function behindSpoilerGuard(notice, draw, state = {}) {
  async function show() {
    state.shown = await confirmSpoilers();
    if (state.shown) fill(block, draw());
  }
  const guard = () =>
    h(
      "div",
      { class: "lw-row lw-spoilers" },
      h("span", { class: "lw-muted lw-grow" }, notice),
      button("Show spoilers", show, { class: "lw-quiet" }),
    );
  const block = h("div", { class: "lw-stack" }, state.shown ? draw() : guard());
  return block;
}

/**
 * Hides a job's prompts, replies and dropped items until the user agrees to see spoilers.
 * @param {import("../host.js").Host} host
 * @param {import("../jobs/job.js").Job} job
 */
export function callsGuard(host, job) {
  const changes = emitter();
  let lifted = catalog().kinds[job.kind]?.may_spoil === false;
  async function lift() {
    lifted = await confirmSpoilers();
    changes.emit();
  }
  /** @type {{text: string, reason: string}[]} */
  const dropped = job.result?.dropped ?? [];
  const view = () =>
    lifted
      ? dropped.map(({ text, reason }) => problem({ message: `Dropped: ${text}`, hint: reason }, "warning"))
      : h("div", null, action(host, "Show prompts and replies", lift, { "data-key": "spoilers" }));
  return { onChange: changes.subscribe, lifted: () => lifted, view };
}

/** One remembered thing of any tier, with all that can be done to it. */

import { openDialog } from "../dialog.js";
import { action, h } from "../dom.js";
import { count, joinWithDots, sentenceCase } from "../format.js";
import { live } from "../live.js";
import { note, pairs, pill, prose } from "../panels/kit/blocks.js";
import { audienceNotes, audiencePills } from "./audience.js";
import { openEditor } from "./editor.js";
import { openHistory } from "./history.js";
import { routeOf } from "./memory.js";
import { sourceButton } from "./source.js";
import { spoilerGuard } from "./spoilers.js";
import { tierNamed, typePill } from "./tiers.js";

/**
 * @import {Values} from "../panels/kit/form.js"
 * @import {Memory} from "./memory.js"
 */

const EVERY_STATUS = ["active", "archived", "retired", "resolved", "deleted"];
const SOURCES_NAMED = 2;

/** @type {(memory: Memory, facts: Values[], look?: string) => HTMLElement} */
export const factList = (memory, facts, look) =>
  h(
    "ol",
    { class: ["lw-list lw-stack", look] },
    facts.map((fact) => factCard(memory, fact)),
  );

/** @type {(memory: Memory, fact: Values) => HTMLElement} */
function factCard(memory, fact) {
  const { pinned } = fact;
  const hasImportance = tierNamed(fact.tier).has_importance;
  const about = joinWithDots(
    fact.due_in === null
      ? fact.day !== null && fact.tier !== "clock" && `day ${fact.day}`
      : `due on day ${fact.due_day}`,
    ...audienceNotes(memory, fact),
    hasImportance && `${Math.round(fact.confidence * 100)}% sure`,
    fact.other_chats.length > 0 && `from ${fact.other_chats.join(", ")}`,
  );
  return h(
    "li",
    { class: ["lw-card lw-fact lw-item lw-stack", pinned && "lw-pinned"], "data-status": fact.status },
    wording(fact),
    fact.resolution && prose(`How it ended: ${fact.resolution}`),
    h(
      "div",
      { class: "lw-row lw-tight lw-badges" },
      fact.type && typePill(fact.tier, fact.type),
      fact.status !== "active" && pill(statusLabel(fact)),
      fact.status === "active" &&
        fact.due_in !== null &&
        pill(howFarOff(fact.due_in), fact.due_in > 1 ? "info" : "warning"),
      hasImportance && fact.importance === 3 && pill("Core"),
      pinned && pill(fact.tier === "arcs" ? "Pinned: goes on in later chats" : "Pinned: always remembered", "info"),
      audiencePills(memory, fact),
      fact.contradicted_by.length > 0 && pill("Contradicted", "warning"),
      fact.stale && pill("Its messages have changed", "warning"),
      about && h("span", { class: "lw-muted" }, about),
    ),
    h("div", { class: "lw-row lw-fact-tools" }, tools(memory, fact, pinned)),
  );
}

/** @param {Values} fact */
const statusLabel = ({ status, ended }) =>
  status === "retired" ? (ended ? "Ended" : "Replaced") : sentenceCase(status);

/** @param {number} days */
function howFarOff(days) {
  const near = ["Was yesterday", "Today", "Tomorrow"][days + 1];
  return near ?? (days > 0 ? `In ${count(days, "day")}` : `Was ${count(-days, "day")} ago`);
}

/** @param {Values} fact */
function wording({ tier, subject, fields, line }) {
  if (!tierNamed(tier).is_card || !subject) return prose(line);
  return [h("strong", { dir: "auto" }, subject), pairs(fields)];
}

/** @type {(memory: Memory, fact: Values, pinned: boolean) => (HTMLElement | false)[]} */
function tools(memory, fact, pinned) {
  const { tier, status } = fact;
  const route = routeOf(fact);
  const inUse = !["retired", "deleted"].includes(status);
  const [isThread, older] = [inUse && tier === "arcs", [...fact.replaces, ...fact.merges]];
  /** @type {(label: string, work: () => unknown, key?: string) => HTMLElement} */
  const tool = (label, work, key = label) =>
    action(memory.host, label, work, { class: "lw-quiet", "data-key": `${key}:${fact.id}` });
  /** @type {(label: string, ids: string[]) => HTMLElement | false} */
  const link = (label, ids) => ids.length > 0 && tool(label, () => openRelated(memory, label, fact, ids));

  async function remove() {
    await memory.send("DELETE", route);
    memory.host.notify("Deleted. You can restore it from the list's deleted items.");
  }
  async function end() {
    await memory.send("PATCH", route, { ended: true });
    memory.host.notify("It is no longer told as true. You can restore it from the list's ended items.");
  }
  const canEnd = inUse && !fact.resolved && tierNamed(tier).statuses.includes("retired");
  const resolve = () =>
    openEditor(memory, tier, fact, { title: "Resolve this thread", changes: { resolved: true }, confirm: "Resolve" });
  return [
    inUse
      ? tool("Edit", () => openEditor(memory, tier, fact))
      : tool("Restore", () => memory.send("POST", `${route}/restore`)),
    isThread && !fact.resolved && tool("Resolve", resolve),
    isThread && fact.resolved && tool("Reopen", () => memory.send("PATCH", route, { resolved: false })),
    (isThread || pinned) &&
      tool(pinned ? "Unpin" : "Pin", () => memory.send(pinned ? "DELETE" : "PUT", `${route}/pin`), "pin"),
    canEnd && tool("End", end),
    status !== "deleted" && tool("Delete", remove),
    tool("History", () => openHistory(memory, fact)),
    link("Replaced by", fact.replaced_by ? [fact.replaced_by] : []),
    link("Replaces", older),
    link("Conflicts with", fact.contradicted_by),
    ...fact.sources.slice(-SOURCES_NAMED).map((/** @type {any} */ range) => sourceButton(memory, range)),
  ];
}

/**
 * Shows the facts that this one replaces, is replaced by or conflicts with.
 * @type {(memory: Memory, title: string, fact: Values, ids: string[]) => void}
 */
function openRelated(memory, title, fact, ids) {
  const related = live(memory, async () => {
    const { items } = await memory.get("/facts", { id: ids, status: EVERY_STATUS, character: null });
    const missing = items.length < ids.length;
    return [
      factList(memory, items),
      missing && [note("What is not shown is a spoiler, or has gone with its messages."), spoilerGuard(memory)],
    ];
  });
  openDialog({ title, body: [h("blockquote", { class: "lw-quote", dir: "auto" }, fact.line), related] });
}

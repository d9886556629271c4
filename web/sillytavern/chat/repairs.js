/** Marks on the messages whose memory is stale or missing, each with a button that puts it right. */

import { path } from "../../components/client.js";
import { action, h } from "../../components/dom.js";
import { messageRange } from "../../components/format.js";
import { startJob } from "../../components/panels/kit/jobs.js";
import { openReview } from "../../components/review/dialog.js";
import { flag, onMessages, positionOf, shownMessages } from "./messages.js";
import { followOpenChat } from "./view.js";

/**
 * @import {Child} from "../../components/dom.js"
 * @import {Session} from "./index.js"
 *
 * @typedef {object} Flaw
 * @property {"stale" | "gap"} kind
 * @property {number} start
 * @property {number} end
 * @property {{book: string, uid: number, title: string, why: string}} [entry] The stale memory.
 * @property {{id: string, state: string}} [job] The repair that is under way.
 */

const MESSAGES_IN_A_MEMORY = 50;
const UNDER_WAY = ["queued", "running", "needs_review"];

/** @param {Session} session */
export function installRepairs(session) {
  /** @type {{flaw: Flaw, note: HTMLElement}[]} */
  let marks = [];

  function paint() {
    const messages = shownMessages();
    for (const message of messages)
      flag(message, "lwFlaw", marks.findLast(({ flaw }) => hasState(flaw, message))?.flaw.kind);
    for (const { flaw, note } of marks) {
      const block = messages.find((message) => hasState(flaw, message))?.querySelector(".mes_block");
      if (!block) note.remove();
      else if (note.parentElement !== block) block.prepend(note);
    }
  }

  /** @param {Flaw[] | null} found */
  function show(found) {
    const flaws = found ?? [];
    if (JSON.stringify(flaws) === JSON.stringify(marks.map(({ flaw }) => flaw))) return; // a button may have the focus
    for (const { note } of marks) note.remove();
    marks = flaws.map((flaw) => ({ flaw, note: noteFor(session, flaw) }));
    paint();
  }

  followOpenChat(session, (view) => flawsOf(session, view), show);
  onMessages(paint);
}

/** @type {(flaw: Flaw, message: Element) => boolean} */
const hasState = ({ start, end }, message) => start <= positionOf(message) && positionOf(message) <= end;

/**
 * @param {Session} session
 * @param {any} view
 * @returns {Promise<Flaw[]>}
 */
async function flawsOf({ client }, view) {
  if (!view.gaps.length && !view.stale.length) return [];
  const [entries, jobs] = await Promise.all([
    view.stale.length ? client.all(path`/chats/${view.id}/entries`) : [],
    client.all("/jobs", { chat: view.id, state: UNDER_WAY, kind: ["memory", "catchup", "regeneration"] }),
  ]);
  /** @param {(params: any) => boolean} repairs */
  function jobThat(repairs) {
    const job = jobs.find(({ params }) => repairs(params));
    return job && { id: job.id, state: job.state };
  }
  /** @type {Flaw[]} */
  const stale = entries
    .filter((entry) => entry.kind === "memory" && entry.stale && entry.start !== null)
    .map(({ start, end, book, uid, title, stale }) => ({
      kind: "stale",
      start,
      end,
      entry: { book, uid, title, why: stale.message },
      job: jobThat((params) => params.uid === uid && (params.book ?? view.book) === book),
    }));
  /** @type {(gap: {start: number, end: number}) => Flaw} */
  const gap = ({ start, end }) => ({
    kind: "gap",
    start,
    end,
    job: jobThat((params) => params.start <= end && start <= params.end),
  });
  return [...stale, ...view.gaps.map(gap)];
}

/**
 * @param {Session} session
 * @param {Flaw} flaw
 */
function noteFor(session, flaw) {
  const text = flaw.entry
    ? `The memory “${flaw.entry.title}” is out of date. ${flaw.entry.why}`
    : `No memory covers ${messageRange(flaw)}.`;
  return h(
    "div",
    { class: ["lw-root lw-problem lw-row lw-flaw", flaw.entry ? "lw-warning" : "lw-info"], role: "note" },
    h("span", { class: "lw-grow" }, text),
    repairButtons(session, flaw),
  );
}

/**
 * @param {Session} session
 * @param {Flaw} flaw
 * @returns {Child}
 */
function repairButtons(session, { start, end, entry, job }) {
  if (job?.state === "needs_review") {
    const review = async () => void openReview(session, await session.client.get(path`/jobs/${job.id}`));
    return action(session, "Review", review, { class: "lw-primary" });
  }
  if (job) return h("span", { class: "lw-pill" }, "Repairing…");
  if (!entry) {
    // Most gaps are messages that were hidden when their scene was remembered.
    const params = { start, end, interval: MESSAGES_IN_A_MEMORY, include_hidden: true, skip_remembered: true };
    const title = "Makes memories of these messages, hidden ones included";
    const request = { kind: "catchup", chat: session.chat() ?? "", params };
    const remember = () => startJob(session, `Remember ${messageRange({ start, end })}`, request);
    return action(session, "Remember", remember, { title });
  }
  const { book, uid } = entry;
  async function keep() {
    await session.client.post(path`/books/${book}/entries/${uid}/confirm`);
    session.changed();
  }
  return [
    action(session, "Regenerate", () => session.submit("regeneration", { book, uid })),
    action(session, "Keep as it is", keep, { class: "lw-quiet" }),
  ];
}

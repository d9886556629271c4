/** What the open chat's last prompts really held: where the history began, and how much a provider could reuse. */

import { positionFinder } from "../folds/positions.js";
import { context, on } from "../tavern-api.js";
import { injectedBlocks } from "./injection.js";
import { asText, findHistory, reuseOf } from "./prompt-comparison.js";

/**
 * @import {PromptReuse} from "../../components/host.js"
 * @import {Session} from "../chat/index.js"
 * @import {Generation} from "./context-request.js"
 * @import {Insertion, SentPrompt} from "./prompt-comparison.js"
 */

/** @type {(Generation & {entries: Insertion[]}) | null} */
let pending = null;
/** @type {SentPrompt | null} */
let last = null;
/** @type {{room: number, position: number} | null} */
let cut = null;
/** @type {Map<string, PromptReuse>} By speaker. */
const reuses = new Map();

/** @param {Session} session */
export function watchPrompts(session) {
  session.promptReuse = (speaker) => reuses.get(speaker ?? last?.speaker ?? "") ?? null;
  on(["CHAT_CHANGED"], () => {
    [pending, last, cut] = [null, null, null];
    reuses.clear();
  });
  on(["WORLD_INFO_ACTIVATED"], (/** @type {{content: string, world: string}[]} */ entries) => {
    if (pending) pending.entries = entries.map(({ content, world }) => ({ text: content, book: world }));
  });
  on(["GENERATE_AFTER_DATA"], ({ prompt, input }, isDryRun) => {
    if (isDryRun || !pending) return;
    notePrompt(asText(prompt ?? input ?? ""), pending);
    pending = null;
  });
}

/** @param {Generation} generation Its prompt is about to be built. */
export function expectPrompt(generation) {
  pending = { ...generation, entries: [] };
}

/**
 * The position before which messages did not fit into the last prompt, or 0 if all did.
 * @param {number} room
 * @returns {number | null} Null if no prompt of this size has been seen.
 */
export const lastCut = (room) => (cut?.room === room ? cut.position : null);

/** @type {(text: string, generation: NonNullable<typeof pending>) => void} */
function notePrompt(text, { messages, room, type, entries }) {
  const { chat, isToolCallingSupported, name1, name2 } = context();
  const positionOf = positionFinder(chat, isToolCallingSupported());
  const offered = messages
    .map((copy) => ({ mes: copy.is_system ? "" : String(copy.mes), position: positionOf(copy) }))
    .filter(({ mes, position }) => mes && position >= 0);
  const history = findHistory(text, offered);
  const start = history[0]?.position;
  if (type !== "quiet" && start !== undefined) cut = { room, position: start === offered[0].position ? 0 : start };

  const speaker = type === "impersonate" ? name1 : name2;
  const now = { text, speaker, history, insertions: [...injectedBlocks().map(({ text }) => ({ text })), ...entries] };
  if (last) reuses.set(speaker, reuseOf(last, now));
  last = now;
}

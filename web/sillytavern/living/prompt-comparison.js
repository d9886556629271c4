/** Reading the prompts that were really sent. Nothing here touches SillyTavern. */

/**
 * @import {PromptReuse} from "../../components/host.js"
 *
 * @typedef {{at: number, position: number}} FoundMessage Where it is in the prompt, and in the chat.
 *
 * @typedef {object} Insertion A block or a lorebook entry.
 * @property {string} text
 * @property {string} [book] An entry's lorebook.
 *
 * @typedef {object} SentPrompt
 * @property {string} text
 * @property {string} speaker
 * @property {FoundMessage[]} history
 * @property {Insertion[]} insertions
 */

const LINE_OR_MACRO = /[\r\n]+|\{\{.*?\}\}|<(?:user|bot|char|group)>/is;
const MOST_MISSES = 2;
/** More than the role, name and heading that come before a text. */
const LEAD_IN = 200;
/** The tail comes before the last two messages at the most, and every turn moves it. */
const TAIL_MESSAGES = 2;

/** @param {string | {role: string, name?: string, content: unknown}[]} prompt Of Text or Chat Completion. */
export function asText(prompt) {
  if (typeof prompt === "string") return prompt;
  /** @type {(content: any) => string} */
  const plain = (content) =>
    Array.isArray(content) ? content.map((part) => part.text ?? `[${part.type}]`).join("\n") : (content ?? "");
  return prompt.map(({ role, name = "", content }) => `${role} ${name}\n${plain(content)}\n`).join("");
}

/**
 * The parts of a text that SillyTavern sends as they are.
 * @param {string} text
 */
const literalsOf = (text) => text.split(LINE_OR_MACRO).flatMap((part) => part.trim() || []);

/**
 * Finds the messages that a prompt holds. SillyTavern's own count leaves out narrator messages and adds injections.
 * The search goes from the newest back, so that an old message which a block quotes is not taken for the message.
 * @param {string} prompt
 * @param {{mes: string, position: number}[]} offered
 * @returns {FoundMessage[]} In story order.
 */
export function findHistory(prompt, offered) {
  const found = [];
  let [before, misses] = [prompt.length, 0];
  for (const { mes, position } of offered.toReversed()) {
    const literals = literalsOf(mes);
    const at = literals.reduceRight((end, part) => startBefore(prompt, part, end), before);
    if (at >= 0) {
      found.push({ at, position });
      [before, misses] = [at, 0];
    } else if (++misses > MOST_MISSES) break; // another extension may have reworded one or two
  }
  return found.reverse();
}

/** @type {(text: string, part: string, end: number) => number} */
const startBefore = (text, part, end) => (end < part.length ? -1 : text.lastIndexOf(part, end - part.length));

/**
 * How much of a prompt repeats the beginning of the one before, and what ended that.
 * @type {(last: SentPrompt, now: SentPrompt) => PromptReuse}
 */
export function reuseOf(last, now) {
  let reused = 0;
  while (reused < now.text.length && last.text[reused] === now.text[reused]) reused++;
  return { reused, length: now.text.length, ...causeOf(last, now, reused) };
}

/** @type {(last: SentPrompt, now: SentPrompt, changedAt: number) => Pick<PromptReuse, "cause" | "book">} */
function causeOf(last, now, changedAt) {
  const [before, after] = [last.history[0], now.history[0]];
  // After a swipe or a deletion, the newer prompt has the earlier tail.
  const hasReachedTheTail = [last, now].some(({ history }) => {
    const above = history.at(-TAIL_MESSAGES - 1) ?? history[0];
    return above && changedAt >= above.at;
  });
  if (hasReachedTheTail && before?.position === after?.position) return { cause: "tail" };
  const [first] = [...onlyIn(last, now), ...onlyIn(now, last)]
    .filter(({ at, end }) => at <= changedAt + LEAD_IN && changedAt <= end + LEAD_IN)
    .sort((one, other) => one.at - other.at);
  const historyAt = Math.min(before?.at ?? Infinity, after?.at ?? Infinity);
  const isAboveHistory = changedAt < historyAt - LEAD_IN;
  if (last.speaker !== now.speaker && changedAt < historyAt) return { cause: "speaker" };
  if (first && (first.at < historyAt || before?.position === after?.position)) {
    return first.book === undefined ? { cause: "blocks" } : { cause: "lorebook", book: first.book };
  }
  if (!isAboveHistory && before?.position !== after?.position) return { cause: "history_start" };
  return { cause: changedAt < historyAt ? "above_history" : "within_history" };
}

/**
 * The insertions of one prompt that the other lacks, with their places.
 * @param {SentPrompt} prompt
 * @param {SentPrompt} other
 */
function onlyIn(prompt, other) {
  const shared = new Set(other.insertions.map(({ text }) => text));
  return prompt.insertions.flatMap(({ text, book }) => {
    const [opening] = shared.has(text) ? [] : literalsOf(text);
    const at = opening ? prompt.text.indexOf(opening) : -1;
    return at < 0 ? [] : [{ at, end: at + text.length, book }];
  });
}

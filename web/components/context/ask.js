/** Ask the story: a question in, and a short answer out, with the messages that it rests on. */

import { openDialog } from "../dialog.js";
import { action, fill, h } from "../dom.js";
import { Memory, openChat } from "../living/memory.js";
import { sourceButton } from "../living/source.js";
import { note, prose, row } from "../panels/kit/blocks.js";
import { resultOf } from "../panels/kit/jobs.js";

/**
 * @import {Host} from "../host.js"
 * @typedef {{answer: string, messages: number[], earlier: {chat: string, messages: number[]}[]}} Answer
 */

const TITLE = "Ask the story";

/**
 * Nothing, if the user cancels.
 * @type {(memory: Pick<Memory, "host" | "chat" | "spoilers">, question: string) => Promise<any>}
 */
export const ask = ({ host, chat, spoilers }, question) =>
  resultOf(host, TITLE, { kind: "ask", chat, params: { question, spoilers } });

/**
 * Waits for the answer, and shows it.
 * @param {Host} host
 * @param {string} question
 * @param {boolean} spoilers
 * @returns {Promise<string | undefined>} Nothing, if the user cancels.
 */
export async function showAnswer(host, question, spoilers) {
  const memory = new Memory(host, openChat(host));
  memory.setView({ spoilers });
  const result = await ask(memory, question);
  if (result && host.chat() === memory.chat) openDialog({ title: TITLE, body: answerCard(memory, question, result) });
  return result?.answer;
}

/** @param {Memory} memory */
export function askBox(memory) {
  const answer = h("div", { class: "lw-feedback", role: "status" });
  async function submit() {
    const question = input.value.trim();
    if (!question) return input.focus();
    fill(answer);
    const result = await ask(memory, question);
    fill(answer, result && answerCard(memory, question, result));
  }
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => event.key === "Enter" && !event.isComposing && send.click();
  const placeholder = "A question for the model, such as: who has the key now?";
  const input = h("input", { class: "lw-input lw-grow", "aria-label": "Question", placeholder, onkeydown });
  input.maxLength = 2000;
  const send = action(memory.host, "Ask", submit, { title: "It costs one model call" });
  const box = h("div", { class: "lw-row lw-filters" }, input, send);
  return h("div", { class: "lw-stack", role: "group", "aria-label": TITLE }, box, answer);
}

/** @type {(memory: Memory, question: string, result: Answer) => HTMLElement} */
export function answerCard(memory, question, { answer, messages, earlier }) {
  /** @type {(from: Memory, positions: number[]) => HTMLElement[]} */
  const sources = (from, positions) => positions.map((at) => sourceButton(from, { start: at, end: at }));
  return h(
    "div",
    { class: "lw-card lw-stack" },
    note(question),
    prose(answer),
    messages.length > 0 && row(sources(memory, messages)),
    earlier.map(({ chat, messages }) =>
      row(h("span", { class: "lw-muted" }, `In “${chat}”:`), sources(new Memory(memory.host, chat), messages)),
    ),
  );
}

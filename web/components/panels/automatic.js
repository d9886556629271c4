/** The panel for automatic memories, with the buttons that resume them after a failure. */

import { path } from "../client.js";
import { action, h, problem } from "../dom.js";
import { count, sentenceCase } from "../format.js";
import { live } from "../live.js";
import { pill, row, stack, warningBoxes } from "./kit/blocks.js";
import { advanced, check, number } from "./kit/fields.js";
import { chatView } from "./kit/options.js";
import { settingsForm } from "./kit/settings-form.js";

/** @import {Host} from "../host.js" */
/** @import {Values} from "./kit/form.js" */

/** @type {Record<string, string>} */
const LEVELS = { waiting: "success", due: "info", running: "info", paused: "warning", postponed: "warning" };

/** @param {Host} host */
export function automaticPanel(host) {
  const chat = host.chat();
  return stack(
    chat && live(host, async () => automationStatus(host, chat, (await chatView(host, chat)).automation)),
    settingsForm(host, () => [
      check("auto_memory.enabled", "Make memories automatically", {
        help: "Each is a call to your model. A long chat starts at the present, and the Jobs drawer asks about the rest.",
      }),
      number("auto_memory.interval", "Messages in a memory"),
      number("unasked_calls", "Most calls to start without asking", {
        help: "For each new message, over memories, trackers and living memory together.",
      }),
      ...advanced(
        check("repair_memories", "Write a memory again when its messages change", {
          help: "Never one that you have edited, reviewed or locked. Undo takes a repair back.",
        }),
        check("side_prompts.automatic", "Let Side Prompts run by themselves"),
        number("auto_memory.buffer", "Newest messages to leave alone", {
          help: "So that you can still swipe or edit them.",
        }),
        check("end_at_scene_breaks", "End a memory at the nearest scene break", {
          help: "A divider, a time skip or a long pause. Catch-ups do the same.",
        }),
      ),
    ]),
  );
}

/** @type {(host: Host, chat: string, automation: Values) => HTMLElement} */
function automationStatus(host, chat, { memory, repair, trackers, warnings }) {
  return h(
    "div",
    { class: "lw-card lw-stack", role: "group", "aria-label": "In this chat" },
    statusOf("Memories in this chat", memory),
    repair.state === "paused" && statusOf("Repairs of memories", repair),
    trackers.map((/** @type {Values} */ tracker) => statusOf(tracker.title, tracker)),
    warningBoxes(warnings),
    resumeButtons(host, chat, [memory, repair, ...trackers]),
  );
}

/** @type {(host: Host, chat: string, statuses: Values[]) => HTMLElement | false} */
export function resumeButtons(host, chat, statuses) {
  const states = new Set(statuses.map((status) => status.state));
  /** @type {(label: string, choice: string, title: string, look?: string) => HTMLElement} */
  function resume(label, choice, title, look) {
    const work = () => host.client.post(path`/chats/${chat}/automation/resume`, { action: choice });
    return action(host, label, () => work().then(() => host.changed()), { title, class: look });
  }
  if (!states.has("paused")) {
    const startable = states.has("due") || states.has("postponed");
    return startable && row(resume("Start now", "retry", "Without waiting for the next message"));
  }
  return row(
    resume("Retry and resume", "retry", "Run the job that stopped again", "lw-primary"),
    resume("Skip these messages", "skip", "Go on after them; they are listed as a gap"),
    resume("Dismiss and start afresh", "dismiss", "Forget the job that stopped, and make a new one when due"),
  );
}

/** @type {(name: string, status: Values) => HTMLElement} */
export function statusOf(name, { state, reason, messages_to_go }) {
  const next = state === "waiting" && `Next in ${count(messages_to_go, "message")}`;
  return stack(
    row(h("span", { class: "lw-grow" }, name), pill(next || sentenceCase(state), LEVELS[state])),
    reason && problem(reason, "warning"),
  );
}

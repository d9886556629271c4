/** The status of a chat's living memory, and its chat-wide controls: on or off, its story and clock, read-only mode and forgetting. */

import { confirmDialog, openDialog } from "../dialog.js";
import { action, button, field, h, select } from "../dom.js";
import { count, messageRange } from "../format.js";
import { live } from "../live.js";
import { resumeButtons, statusOf } from "../panels/automatic.js";
import { formDialog, note, pill, row, section, stack } from "../panels/kit/blocks.js";
import { check } from "../panels/kit/fields.js";
import { chatView } from "../panels/kit/options.js";
import { rememberChat } from "../remember.js";
import { memorizeChat } from "./start-jobs.js";
import { storyRow } from "./story.js";
import { addItem, WHAT_CAN_BE_RESTORED } from "./tier-list.js";

/**
 * @import {Memory} from "./memory.js"
 * @import {Values} from "../panels/kit/form.js"
 */

/** @param {Memory} memory */
export function statusCard(memory) {
  const { host, chat } = memory;
  /** @param {boolean} enabled */
  const turn = (enabled) => rememberChat(host, chat, enabled);
  async function render() {
    const [overview, { automation }, story] = await Promise.all([
      memory.overview(),
      chatView(host, chat),
      memory.get("/story"),
    ]);
    const { enabled, unread, read_only } = overview;
    return [
      enabled
        ? statusOf("Living memory is on", automation.living)
        : note("Living memory is off in this chat. When it is on, your model reads the story every few replies."),
      enabled && resumeButtons(host, chat, [automation.living]),
      row(
        action(host, enabled ? "Turn off" : "Turn on", () => turn(!enabled), {
          class: !enabled && "lw-primary",
          "data-key": "switch",
        }),
        action(host, "Memorize Chat", () => memorizeChat(host), { "data-key": "memorize" }),
        h("span", { class: "lw-muted" }, unread ? `${count(unread, "message")} unread` : "Every message is read"),
      ),
      read_only && row(pill("Read-only", "warning"), readOnlyButton(memory, read_only)),
      storyRow(memory, story),
      clockRow(memory, overview),
      characterSelector(memory, overview),
    ];
  }
  return live(memory, render, { class: "lw-card lw-stack", role: "group", "aria-label": "In this chat" });
}

/** @type {(memory: Memory, overview: Values) => HTMLElement | null} */
const clockRow = (memory, { clock }) =>
  clock &&
  row(
    h("span", { class: "lw-grow" }, `In the story it is day ${clock.day}${clock.time && `, ${clock.time}`}.`),
    action(memory.host, "Correct the time", () => addItem(memory, "clock"), { "data-key": "clock" }),
  );

/** @type {(memory: Memory, overview: Values) => HTMLElement | false} */
function characterSelector(memory, { is_group, characters }) {
  const members = characters.map((/** @type {Values} */ { key, name }) => [key, name]);
  const onchange = () => memory.setView({ character: control.value || null });
  const control = select([["", "Everyone: all facts"], ...members], {
    value: memory.character ?? "",
    onchange,
    "data-key": "who",
  });
  return is_group && field("Whose memory", control, memory.character && "Only what this member knows is shown.");
}

/** @param {Memory} memory */
export function readOnlySection(memory) {
  return section(
    "Read-only mode",
    note("Try a scene out. The characters remember as usual, but learn nothing lasting until you commit it."),
    live(memory, async () => row(readOnlyButton(memory, (await memory.overview()).read_only))),
  );
}

/** @type {(memory: Memory, window: {start: number, end: number} | null) => HTMLElement} */
function readOnlyButton(memory, window) {
  const { host } = memory;
  /** @param {string} action */
  async function change(action) {
    await host.flush?.();
    await memory.send("POST", "/living/read-only", { action });
  }

  async function end() {
    await host.flush?.();
    const played = (await memory.overview()).read_only;
    if (!played || played.end < played.start) return change("commit");
    /** @type {(label: string, choice: string, look: string) => HTMLElement} */
    const decide = (label, choice, look) =>
      action(host, label, () => change(choice).then(dialog.close), { class: look });
    const dialog = openDialog({
      title: `Keep ${messageRange(played)}?`,
      body: [
        h("p", null, "Commit: the characters learn from it, as if read-only mode had never been on."),
        h("p", null, "Discard: it is hidden and never read again, and what was noted from it is erased."),
      ],
      actions: [
        button("Cancel", () => dialog.close(), { autofocus: true }),
        decide("Discard", "discard", "lw-danger"),
        decide("Commit", "commit", "lw-primary"),
      ],
    });
  }
  const [label, work] = window ? ["End read-only mode", end] : ["Begin read-only mode", () => change("begin")];
  return action(host, label, work, { "data-key": "read-only" });
}

/** @param {Memory} memory */
export function forgettingSection(memory) {
  const { host } = memory;
  function forget() {
    formDialog(host, {
      title: "Forget This Chat?",
      fields: [
        check("long_term_too", "Also erase what the characters have learnt from this chat, which later chats remember"),
      ],
      values: { long_term_too: false },
      below: () =>
        `Its summary, session details, scenes, unpinned threads and profiles are erased. ${WHAT_CAN_BE_RESTORED}`,
      confirm: "Forget",
      danger: true,
      submit: (values) => memory.send("POST", "/living/forget", values),
    });
  }

  async function freshStart() {
    const { character } = memory;
    const names = (await memory.overview()).characters.map((/** @type {Values} */ { name }) => name);
    const who = character ? memory.nameOf(character) : new Intl.ListFormat("en").format(names);
    const message = [
      `All that ${who} learnt in this story is erased, in its earlier and later chats too, with this chat's living memory.`,
      "Other stories keep what they learnt, but lose the facts that you wrote for the card.",
      `${WHAT_CAN_BE_RESTORED} Memory Books stay.`,
      "To leave earlier chats behind and erase nothing, use Change story instead.",
    ].map((sentence) => h("p", null, sentence));
    if (await confirmDialog({ title: "Fresh Start?", message: stack(message), confirm: "Erase", danger: true })) {
      await memory.send("POST", "/living/fresh-start", { character });
    }
  }
  const props = { class: "lw-danger" };
  return section(
    "Forgetting",
    row(action(host, "Forget This Chat", forget, props), action(host, "Fresh Start", freshStart, props)),
  );
}

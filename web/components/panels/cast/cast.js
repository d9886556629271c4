/** How a chat's book is chosen, and which book each of its characters has. */

import { path } from "../../client.js";
import { busy, field, h, select } from "../../dom.js";
import { live } from "../../live.js";
import { note, section, stack, warningBoxes } from "../kit/blocks.js";
import { check, choice } from "../kit/fields.js";
import { chatView, optionsAt } from "../kit/options.js";
import { settingsForm } from "../kit/settings-form.js";
import { characterLocks, lockCard, memberCards } from "./cast-members.js";

/** @import {Host} from "../../host.js" */
/** @import {Values} from "../kit/form.js" */

/** @type {Record<string, [label: string, help: string]>} */
const MODES = {
  automatic: ["Automatic", "Memories go to the lorebook that is bound to the chat."],
  auto_create: ["Auto-Create", "As Automatic, but the first memory creates a book if the chat has none."],
  manual: ["Manual", "You choose the book, whatever is bound to the chat. Characters can have books of their own."],
};

/** @param {Host} host */
export function castPanel(host) {
  const chat = host.chat();
  return stack(
    chat ? live(host, () => chatCast(host, chat)) : note("Open a chat to give its characters books."),
    section("Character locks", characterLocks(host)),
    section(
      "Memories for several characters",
      settingsForm(host, () => sharedFields(host)),
    ),
  );
}

/**
 * @param {Host} host
 * @param {string} chat
 */
async function chatCast(host, chat) {
  const [cast, { settings }] = await Promise.all([host.client.get(path`/chats/${chat}/cast`), chatView(host, chat)]);
  const isManual = cast.mode === "manual";
  const narrated = cast.kind === "narrator";
  return [
    warningBoxes(cast.problems),
    modeField(host, chat, cast.mode === "automatic" && settings.auto_create_book ? "auto_create" : cast.mode),
    lockCard(host, chat, cast),
    (cast.group === null || narrated) && narratorSwitch(host, chat, narrated),
    cast.kind === "group" &&
      section(
        "Group members",
        note(
          isManual && cast.books.length > 1
            ? "Each memory is copied to the books of those who took part. A member is given only their own book."
            : "One book serves the group, and each memory is filtered to those who took part. For more, give every member a book.",
        ),
        memberCards(host, chat, cast),
      ),
    narrated && section("Narrator cast", memberCards(host, chat, cast)),
  ];
}

/** @type {(host: Host, chat: string, mode: string) => HTMLElement} */
function modeField(host, chat, mode) {
  async function save() {
    const picked = picker.value;
    try {
      await host.client.patch(path`/chats/${chat}/cast`, { mode: picked === "manual" ? picked : "automatic" });
      if (picked === "manual") return;
      await host.client.patch(path`/chats/${chat}`, { settings: { auto_create_book: picked === "auto_create" } });
    } finally {
      host.changed(); // which also puts back a choice that was refused
    }
  }
  const options = Object.entries(MODES).map(([value, [label]]) => [value, label]);
  const picker = select(options, { value: mode, "data-key": "mode", onchange: () => busy(host, picker, save) });
  return field("Book mode for this chat", picker, MODES[mode][1]);
}

/** @type {(host: Host, chat: string, checked: boolean) => HTMLElement} */
function narratorSwitch(host, chat, checked) {
  const save = () => host.client.patch(path`/chats/${chat}/cast`, { narrator: box.checked }).finally(host.changed);
  const box = h("input", { type: "checkbox", checked, "data-key": "narrator", onchange: () => busy(host, box, save) });
  return field("Narrator Mode", box, "One card writes several characters, and each has a book. It turns on Manual.");
}

/** @param {Host} host */
async function sharedFields(host) {
  const prompts = await optionsAt(host, "/prompts/group");
  return (/** @type {Values} */ values) => [
    check("auto_accept_participants", "Accept the detected participants without asking"),
    check("group_prompts.enabled", "Use separate group and character prompts", {
      help: "Each participant's book gets the scene as that character knows it. It costs one more call for each.",
    }),
    values.group_prompts.enabled && choice("group_prompts.group", "Group prompt", prompts),
    values.group_prompts.enabled && choice("group_prompts.character", "Character prompt", prompts),
  ];
}

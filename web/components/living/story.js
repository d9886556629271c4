/** Which story a chat continues, and the ways to change that. */

import { action, field, h } from "../dom.js";
import { count, joinWithDots } from "../format.js";
import { formDialog, note, row } from "../panels/kit/blocks.js";
import { choice } from "../panels/kit/fields.js";

/**
 * @import {Option} from "../panels/kit/form.js"
 * @import {Memory} from "./memory.js"
 *
 * @typedef {object} Choice
 * @property {string} id
 * @property {string | null} persona
 * @property {boolean} same_persona
 * @property {number} message_count
 * @property {boolean} has_memory
 *
 * @typedef {object} StoryLink
 * @property {string | null} continues
 * @property {boolean} chosen
 * @property {string[]} earlier
 * @property {Choice[]} choices
 * @property {"continue" | "fresh" | null} new_chats
 * @property {string} cast The name of the card or the group.
 * @property {boolean} enabled
 */

const TURNED_OFF = "Nothing is taken from earlier chats: that is turned off under Settings, Reading the story.";

/** @type {(memory: Memory, continues: string | null) => Promise<void>} */
async function continueFrom(memory, continues) {
  await memory.send("PATCH", "", { continues });
  memory.host.dropSavedContext?.(memory.chat);
}

/** @type {(memory: Memory, new_chats: StoryLink["new_chats"]) => Promise<void>} */
const keepChoice = (memory, new_chats) => memory.send("PATCH", "/story", { new_chats });

/**
 * The story's line in the Living memory panel.
 * @type {(memory: Memory, story: StoryLink) => HTMLElement}
 */
export function storyRow(memory, story) {
  const { continues, earlier, new_chats, cast, enabled } = story;
  const before = earlier.length > 1 ? ` and ${count(earlier.length - 1, "chat")} before it` : "";
  const told = continues ? `This chat continues “${continues}”${before}.` : "This chat is the start of its story.";
  const kept = new_chats && ` New chats with ${cast} always ${new_chats === "fresh" ? "start fresh" : "continue"}.`;
  return row(
    h("span", { class: "lw-grow" }, enabled ? [told, kept] : TURNED_OFF),
    enabled && action(memory.host, "Change story", () => openStoryChoice(memory), { "data-key": "story" }),
  );
}

/** @param {Memory} memory */
async function openStoryChoice(memory) {
  /** @type {StoryLink} */
  const { continues, choices, new_chats, cast } = await memory.get("/story");
  /** @type {Option[]} */
  const chats = choices.map(({ id, persona, message_count }) => [
    id,
    joinWithDots(id, persona && `as ${persona}`, count(message_count, "message")),
  ]);
  // The chat that it continues may have been deleted since, or have other cards.
  if (continues && !choices.some(({ id }) => id === continues)) chats.unshift([continues, continues]);
  formDialog(memory.host, {
    title: "Which story is this?",
    fields: [
      choice("continues", "This chat continues", [[null, "No other chat: start fresh"], ...chats], {
        help: "The characters remember that chat and those before it. Nothing from this chat flows back.",
      }),
      choice("new_chats", `New chats with ${cast}`, [
        [null, "Continue if the persona is the same"],
        ["continue", "Always continue the latest story"],
        ["fresh", "Always start fresh"],
      ]),
    ],
    values: { continues, new_chats },
    below: () =>
      note("Nothing is erased, so you can change back. Facts that you wrote for a card hold in all its stories."),
    async submit(values) {
      if (values.continues !== continues) await continueFrom(memory, values.continues);
      if (values.new_chats !== new_chats) await keepChoice(memory, values.new_chats);
    },
  });
}

/**
 * What a new chat says about its story. It is null if no earlier chat has anything to pass on.
 * @param {Memory} memory
 * @param {StoryLink} story
 * @param {() => void} dismiss
 */
export function storyNotice(memory, story, dismiss) {
  const { host } = memory;
  const { earlier, choices, new_chats, cast, enabled } = story;
  const stories = choices.filter(({ has_memory }) => has_memory);
  // A chat that was left at its greeting only passes on the story before it.
  const continued = earlier.findLast((id) => choices.find((one) => one.id === id)?.has_memory ?? true);
  const offered = stories.find(({ same_persona }) => same_persona) ?? stories[0];
  if (!enabled || !(continued || offered)) return null;

  const wanted = continued ? "continue" : "fresh";
  const keep = h("input", { type: "checkbox", "data-key": "always", checked: new_chats === wanted, onchange });
  function onchange() {
    keepChoice(memory, keep.checked ? wanted : null).catch((error) => {
      keep.checked = !keep.checked;
      host.notify(error.message, "error");
    });
  }
  const otherPersona = offered?.same_persona ? "" : `, which you played as ${offered?.persona ?? "another persona"}`;
  const [heading, more] = continued
    ? [`This chat continues “${continued}”.`, "What happened there is remembered."]
    : ["This chat starts fresh.", `It can continue “${offered.id}”${otherPersona}.`];
  const [label, other] = continued ? ["Start fresh", null] : ["Continue that story", offered.id];
  return h(
    "section",
    { class: "lw-card lw-stack lw-item", "aria-label": "This chat's story" },
    h("p", { role: "status" }, h("strong", null, heading), ` ${more}`),
    row(
      action(host, label, () => continueFrom(memory, other), { "data-key": "other" }),
      stories.some(({ id }) => id !== (continued ?? offered.id)) &&
        action(host, "Pick another", () => openStoryChoice(memory), { "data-key": "pick" }),
      action(host, "OK", dismiss, { class: "lw-quiet" }),
    ),
    field(continued ? `Always continue with ${cast}, as any persona` : `Always start fresh with ${cast}`, keep),
  );
}

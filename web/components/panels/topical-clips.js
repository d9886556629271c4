/** Topical Clips: everything that the memories say about one thing, gathered into one entry. */

import { path } from "../client.js";
import { action, empty, h } from "../dom.js";
import { joinWithDots } from "../format.js";
import { live } from "../live.js";
import { formDialog, itemCard, note, pill, row, section, stack } from "./kit/blocks.js";
import { itemAction } from "./kit/collection.js";
import { advanced, check, choice, choices, text, words } from "./kit/fields.js";
import { profileField, startJob } from "./kit/jobs.js";
import { chatView, entriesOf, entryOption, optionsAt } from "./kit/options.js";
import { settingsForm } from "./kit/settings-form.js";

/** @import {Host} from "../host.js" */
/** @import {Values} from "./kit/form.js" */

/** @type {(host: Host, chat: string) => HTMLElement} */
export function topicalClipsPanel(host, chat) {
  /** @param {Values} clip */
  const card = (clip) =>
    itemCard(clip.topic, {
      badges: clip.unread.length ? pill(`${clip.unread.length} new or changed`, "info") : pill("Up to date", "success"),
      summary: joinWithDots(clip.title, clip.keywords.join(", ")),
      actions: itemAction(host, { key: `${clip.uid}` }, "Update", () => openClip(host, chat, clip)),
    });
  return stack(
    note("A Topical Clip gathers what your memories say about one person, place or thing. You review it first."),
    live(host, async () => {
      const clips = await host.client.all(path`/chats/${chat}/topical-clips`);
      return clips.length ? h("ul", { class: "lw-list lw-stack" }, clips.map(card)) : empty("Name a topic to begin.");
    }),
    row(action(host, "New Topical Clip", () => openClip(host, chat, null))),
    section(
      "Settings",
      settingsForm(host, async () => [
        choice("topical_clip_prompt", "Prompt", await optionsAt(host, "/prompts/topical-clip")),
      ]),
    ),
  );
}

/** @type {(host: Host, chat: string, clip: Values | null) => Promise<void>} */
async function openClip(host, chat, clip) {
  const [view, profile] = await Promise.all([chatView(host, chat), profileField(host)]);
  const memories = (await entriesOf(host, view.book)).filter((entry) => entry.tier !== null);
  const title = clip ? `Update ${clip.topic}` : "New Topical Clip";
  formDialog(host, {
    title,
    confirm: "Write a draft",
    values: clip ? { topic: clip.topic, keywords: clip.keywords, uid: clip.uid, book: clip.book } : {},
    fields: (values) => [
      text("topic", "Topic"),
      words("keywords", "Keywords", { help: "With commas between them. Left empty, the topic is the keyword." }),
      clip && check("rebuild", "Write it afresh", { help: "Otherwise only new and changed memories are read." }),
      ...advanced(
        check("chosen", "Use only the memories that I choose"),
        values.chosen
          ? choices("sources", "Memories", memories.map(entryOption))
          : check("include_consolidated", "Also read memories that were consolidated"),
        profile,
      ),
    ],
    submit({ profile, chosen, sources = [], ...params }) {
      const request = { kind: "topical_clip", chat, params: chosen ? { ...params, sources } : params, profile };
      return startJob(host, title, request);
    },
  });
}

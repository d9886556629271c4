/** Writing entries again from the story as it now stands. */

import { path } from "../client.js";
import { action, h } from "../dom.js";
import { count } from "../format.js";
import { live } from "../live.js";
import { openReviewQueue } from "../review/queue.js";
import { previousMemoriesField } from "./entry-fields.js";
import { note, row, stack } from "./kit/blocks.js";
import { advanced, check, choice } from "./kit/fields.js";
import { jobForm, profileField, startJob } from "./kit/jobs.js";
import { chatView, entriesOf, entryOption, optionsAt } from "./kit/options.js";

/** @import {Host} from "../host.js" */
/** @import {Fields, Values} from "./kit/form.js" */

/**
 * Lore is the user's own, and a Topical Clip is updated in its own panel.
 * @param {Values} entry
 */
export const isWritten = ({ kind }) => ["memory", "summary", "tracker"].includes(kind);

/** @type {(host: Host, chat: string) => HTMLElement} */
export function regenerationPanel(host, chat) {
  return stack(
    note("An entry is written again from the story as it is now. You see both versions before anything is replaced."),
    live(host, async () => batches(host, chat, await host.client.all(path`/chats/${chat}/entries`))),
    jobForm(host, { label: "Regenerate", kind: "regeneration", chat, fields: () => fields(host, chat) }),
    row(action(host, "Review the drafts", () => openReviewQueue(host, { chat }))),
  );
}

/** @type {(host: Host, chat: string, entries: Values[]) => HTMLElement[]} */
function batches(host, chat, entries) {
  const groups = [
    { which: "stale", flag: "stale", why: "written before the story changed" },
    { which: "excerpts", flag: "excerpt", why: "made of excerpts, without a model" },
  ];
  return groups.flatMap(({ which, flag, why }) => {
    const found = entries.filter((entry) => isWritten(entry) && entry.in_use && entry[flag]).length;
    const start = () => startJob(host, "Regenerate them all", { kind: "regeneration_batch", chat, params: { which } });
    const line = `${count(found, "entry was", "entries were")} ${why}.`;
    const button = action(host, "Regenerate all", start, { "data-key": which });
    return found ? h("div", { class: "lw-problem lw-warning lw-stack" }, line, row(button)) : [];
  });
}

/** @type {(host: Host, chat: string) => Promise<Fields>} */
async function fields(host, chat) {
  const { book } = await chatView(host, chat);
  const [entries, verdicts, styles, profile] = await Promise.all([
    entriesOf(host, book),
    book ? host.client.all(path`/books/${book}/regeneration`) : [],
    optionsAt(host, "/prompts/memory", [null, "As in the settings"]),
    profileField(host),
  ]);
  const written = entries.filter(isWritten);
  return ({ uid }) => {
    const obstacle = verdicts.find((verdict) => verdict.uid === uid)?.reason?.message;
    const isMemory = written.find((entry) => entry.uid === uid)?.kind === "memory";
    const help = written.length ? obstacle : "This chat has no memories, summaries or trackers yet.";
    return [
      choice("uid", "Entry", written.map(entryOption), { help }),
      ...advanced(
        isMemory && choice("style", "Style", styles),
        isMemory && previousMemoriesField({ blank: null }),
        isMemory && check("include_hidden", "Read hidden messages too"),
        profile,
      ),
    ];
  };
}

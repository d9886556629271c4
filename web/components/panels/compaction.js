/** Shortening an entry that has grown too long. */

import { path } from "../client.js";
import { count } from "../format.js";
import { note, section, stack } from "./kit/blocks.js";
import { choice } from "./kit/fields.js";
import { jobForm, profileField } from "./kit/jobs.js";
import { optionsAt } from "./kit/options.js";
import { settingsForm } from "./kit/settings-form.js";

/** @import {Host} from "../host.js" */
/** @import {Option} from "./kit/form.js" */

/** @type {(host: Host, chat: string) => HTMLElement} */
export function compactionPanel(host, chat) {
  async function fields() {
    const entries = await host.client.all(path`/chats/${chat}/compactable`);
    /** @type {Option[]} */
    const options = entries
      .filter((entry) => !entry.locked)
      .map(({ uid, title, tokens, constant }) => [
        uid,
        `${title} (${count(tokens, "token")}${constant ? ", always sent" : ""})`,
      ]);
    const help = options.length ? "The longest come first." : "This chat has no memories, clips or trackers yet.";
    return [choice("uid", "Entry", options, { help }), await profileField(host)];
  }
  return stack(
    note("The model says the same in fewer words. You see both versions before anything is replaced."),
    jobForm(host, { label: "Compact", kind: "compaction", chat, fields }),
    section(
      "Settings",
      settingsForm(host, async () => [
        choice("compaction_prompt", "Prompt", await optionsAt(host, "/prompts/compaction")),
      ]),
    ),
  );
}

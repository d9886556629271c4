/** What a memory says and where it goes. */

import { problem } from "../dom.js";
import { live } from "../live.js";
import { entryFields, previousMemoriesField, titleFormatField } from "./entry-fields.js";
import { stack } from "./kit/blocks.js";
import { check, choice, number, text } from "./kit/fields.js";
import { optionsAt } from "./kit/options.js";
import { settingsForm } from "./kit/settings-form.js";

/** @import {Host} from "../host.js" */

/** @param {Host} host */
export function stylePanel(host) {
  const form = settingsForm(host, async () => {
    const styles = await optionsAt(host, "/prompts/memory");
    return (values) => [
      choice("style", "Style", styles, { help: "Read them, or write your own, under Prompts." }),
      text("language", "Language", { blank: "", props: { placeholder: "The story's own" } }),
      check("review_memories", "Let me review each memory before it is saved"),
      titleFormatField("title_format"),
      previousMemoriesField({ advanced: true }),
      number("token_threshold", "Most tokens in one call", {
        help: "A longer scene is held back before it costs anything.",
        advanced: true,
      }),
      check("allow_overlap", "Allow two memories of the same messages", { advanced: true }),
      ...entryFields("entry", values),
    ];
  });
  return stack(form, profileOverrides(host));
}

/** @param {Host} host */
function profileOverrides(host) {
  const names = { style: "style", language: "language", title_format: "title format", entry: "entry settings" };
  return live(host, async () => {
    const profile = (await host.client.all("/profiles")).find((one) => one.default);
    const own = Object.entries(names).flatMap(([key, name]) => (profile && profile[key] !== null ? name : []));
    const message = `The default profile has its own ${new Intl.ListFormat("en").format(own)}.`;
    const hint = "A profile's choice comes before the one for all chats, and a chat's own comes before both.";
    return own.length > 0 && problem({ message, hint }, "info");
  });
}

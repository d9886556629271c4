/** Hiding the messages that a memory has taken over from. */

import { note, stack } from "./kit/blocks.js";
import { choice, number } from "./kit/fields.js";
import { settingsForm } from "./kit/settings-form.js";

/** @import {Host} from "../host.js" */

/** @param {Host} host */
export function tokenSavingPanel(host) {
  return stack(
    note(
      "A hidden message stays in the chat but is no longer sent to the model. " +
        "It comes back by itself if its memory is deleted or goes stale.",
    ),
    settingsForm(host, () => (values) => [
      choice("auto_hide.mode", "After a memory is saved, hide", [
        ["none", "Nothing"],
        ["last", "That memory's messages"],
        ["all", "Every remembered message"],
      ]),
      values.auto_hide.mode !== "none" &&
        number("auto_hide.leave_visible", "Messages to leave visible", {
          help: "The last few of the scene, so that the next reply follows on smoothly.",
        }),
    ]),
  );
}

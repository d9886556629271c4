/** `/lw-summarise`, which also answers to Inline Summary's name for it. */

import { messageRange } from "../../components/format.js";
import { badArgument, readRange, unquoted } from "../chat/arguments.js";
import { openChatView } from "../chat/view.js";

/** @type {import("../chat/registry.js").Command} */
export const SUMMARISE = {
  name: "summarise",
  usual: "ils-summarise",
  help: "Folds a range of messages under a summary. With manual=true, that is a placeholder for you to edit.",
  takes: "The first and the last message, such as 1 10",
  switches: { manual: "Add a placeholder, and call no model" },
  async run(session, text, { manual = "false" }) {
    const range = readRange(unquoted(text).replace(/^(\d+)\s+(\d+)$/, "$1-$2"));
    if (!/^(true|false)$/i.test(manual)) throw badArgument(`manual is true or false, not “${manual}”.`);
    if (/true/i.test(manual)) {
      const placeholder = `[Write a summary of ${messageRange(range)} here.]`;
      return (await session.submit("inline_summary", { ...range, text: placeholder })).id;
    }
    const { review } = (await openChatView(session)).settings.folds;
    return (await session.submit("inline_summary", range, { review })).id;
  },
};

/** Living memory's slash commands, which answer to Smart Memory's names too. */

import { checkLastReply, extractNow, openSearch, refreshTier, showRecap } from "../../components/living/index.js";
import { badArgument, readNumber, unquoted } from "../chat/arguments.js";
import { addCommand, DECLINED } from "../chat/registry.js";
import { openChatView } from "../chat/view.js";
import { hasSmartMemory } from "./smart-memory.js";

/** @import {Command} from "../chat/registry.js" */

const MOST_RESULTS = 50;

/** @type {Command[]} */
const COMMANDS = [
  {
    name: "check",
    help: "Checks the last reply against what is known, and returns how many conflicts there are.",
    run: async (session) => (await checkLastReply(session))?.conflicts.length,
  },
  {
    name: "summarize",
    help: "Brings the rolling summary up to date now.",
    run: async (session) => ((await refreshTier(session, "summary")) ? "" : DECLINED),
  },
  {
    name: "extract",
    help: "Reads the newest messages for living memory now.",
    run: async (session) => ((await extractNow(session)) ? "" : DECLINED),
  },
  {
    name: "recap",
    help: "Shows a recap of where the story stands.",
    run: async (session) => ((await showRecap(session)) ? "" : DECLINED),
  },
  {
    name: "search",
    help: "Searches this chat's facts, entries and messages.",
    takes: "What to look for",
    named: { k: `How many results, 10 if left out and ${MOST_RESULTS} at most`, min: "The weakest match, from 0 to 1" },
    run: search,
  },
];

/** @param {import("../chat/index.js").Session} session */
export function installLivingCommands(session) {
  for (const command of COMMANDS) {
    /** @type {Command["run"]} */
    const run = (...given) => openChatView(session).then(() => command.run(...given));
    addCommand(session, { ...command, usual: `sm-${command.name}`, run }, hasSmartMemory());
  }
}

/** @type {Command["run"]} */
async function search(session, text, { k = "10", min }) {
  const [q, results, weakest] = [unquoted(text), readNumber(k, "k"), min === undefined ? undefined : Number(min)];
  if (!q) throw badArgument("Say what to look for, as in /lw-search k=5 the brass key.");
  if (!results) throw badArgument("k must be 1 or more.");
  if (weakest !== undefined && !(weakest >= 0 && weakest <= 1)) {
    throw badArgument(`min must be a number from 0 to 1, not “${min}”.`);
  }
  openSearch(session, { q, k: Math.min(results, MOST_RESULTS), min: weakest });
  return "";
}

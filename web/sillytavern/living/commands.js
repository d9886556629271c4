/** Living memory's slash commands, which answer to Smart Memory's names too. */

import {
  checkLastReply,
  extractNow,
  openSearch,
  refreshTier,
  showAnswer,
  showRecap,
} from "../../components/living/index.js";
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

/** @type {Command} Smart Memory has no such command. */
const ASK = {
  name: "ask",
  help: "Answers a question from the whole story, and shows the messages that the answer rests on. Returns the answer.",
  takes: "The question",
  switches: { spoilers: "Also use the secrets that you do not know" },
  run: ask,
};

/** @param {import("../chat/index.js").Session} session */
export function installLivingCommands(session) {
  for (const command of [...COMMANDS, ASK]) {
    /** @type {Command["run"]} */
    const run = (...given) => openChatView(session).then(() => command.run(...given));
    const usual = command === ASK ? undefined : `sm-${command.name}`;
    addCommand(session, { ...command, usual, run }, hasSmartMemory());
  }
}

/** @type {Command["run"]} */
async function ask(session, text, { spoilers = "false" }) {
  const question = unquoted(text);
  if (!question) throw badArgument("Ask a question, as in /lw-ask Who has the brass key?");
  if (!/^(true|false)$/i.test(spoilers)) throw badArgument(`spoilers is true or false, not “${spoilers}”.`);
  return (await showAnswer(session, question, spoilers.toLowerCase() === "true")) ?? DECLINED;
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

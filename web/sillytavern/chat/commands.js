/** The slash commands. One that starts a job returns its id at once. */

import { path } from "../../components/client.js";
import { count } from "../../components/format.js";
import { putItem } from "../../components/panels/kit/collection.js";
import { badArgument, pick, readNumber, readRange, readRun, unquoted } from "./arguments.js";
import { openClipDialog } from "./clip-dialog.js";
import { hasMemoryBooks } from "./memory-books.js";
import { addCommand, DECLINED } from "./registry.js";
import { rememberScene } from "./scene-bar.js";
import { openChatView } from "./view.js";

/** @import {Session} from "./index.js" */
/** @import {Command} from "./registry.js" */

const RUN = '"Name" {{macro}}="value" 10-20; the macros and the range are optional';

/** @type {Command[]} */
const COMMANDS = [
  {
    name: "creatememory",
    usual: "creatememory",
    help: "Creates a memory of the marked scene.",
    run: async (session) => idOf(await rememberScene(session)),
  },
  {
    name: "scenememory",
    usual: "scenememory",
    help: "Creates a memory of a range of messages.",
    takes: "A range such as 10-15",
    run: (session, text) => start(session, "memory", readRange(unquoted(text))),
  },
  {
    name: "nextmemory",
    usual: "nextmemory",
    help: "Creates a memory of everything since the last one.",
    run: (session) => start(session, "memory", {}),
  },
  {
    name: "catchup",
    usual: "stmb-catchup",
    help: "Turns a long stretch of the chat into memories.",
    named: {
      interval: "Messages in each memory",
      start: "The first message; left out, the first without a memory",
      end: "The last message; left out, the latest",
    },
    run: catchUp,
  },
  {
    name: "sideprompt",
    usual: "sideprompt",
    help: "Runs a Side Prompt.",
    takes: RUN,
    run: runPrompt,
  },
  ...["sideprompt-set", "sideprompt-macroset"].map((name) => ({
    name,
    usual: name,
    help: "Runs a Side Prompt Set.",
    takes: RUN,
    run: runSet,
  })),
  switchCommand("on", true),
  switchCommand("off", false),
  {
    name: "highest",
    usual: "stmb-highest",
    help: "Returns the last message that memories reach, or -1.",
    run: async (session) => tellBoundary(session, await openChatView(session)),
  },
  {
    name: "set-highest",
    usual: "stmb-set-highest",
    help: "Sets the last message that memories reach. Messages that this skips are marked as a gap.",
    takes: "A message's number, or none",
    async run(session, text) {
      const wanted = unquoted(text);
      const highest_processed = wanted.toLowerCase() === "none" ? null : readNumber(wanted, "The message");
      const view = await session.client.patch(path`/chats/${(await openChatView(session)).id}`, { highest_processed });
      session.changed();
      return tellBoundary(session, view);
    },
  },
  {
    name: "stop",
    usual: "stmb-stop",
    help: "Cancels all unfinished jobs in every chat. What is already saved stays.",
    async run(session) {
      const { canceled } = await session.client.post("/stop");
      session.changed();
      session.notify(canceled ? `Stopped ${count(canceled, "job")}.` : "Nothing was running.");
      return canceled;
    },
  },
  {
    name: "clip",
    help: "Opens the Clip dialog.",
    takes: "The text to save",
    run: (session, text) => openClipDialog(session, { text: unquoted(text) }),
  },
];

/** @param {Session} session */
export function installCommands(session) {
  const theirs = hasMemoryBooks();
  for (const command of COMMANDS) addCommand(session, command, theirs);
}

/** @type {(session: Session, kind: string, params: object) => Promise<string | symbol>} */
const start = async (session, kind, params) => idOf(await session.submit(kind, params));

/** @param {{id: string} | null} job */
const idOf = (job) => job?.id ?? DECLINED;

/** @type {Command["run"]} */
async function catchUp(session, _, named) {
  if (!named.interval) throw badArgument("Say how many messages go into each memory, as in interval=40.");
  const given = ["interval", "start", "end"].filter((name) => name in named);
  return start(session, "catchup", Object.fromEntries(given.map((name) => [name, readNumber(named[name], name)])));
}

/** @type {Command["run"]} */
async function runPrompt(session, text) {
  const { name, params } = readRun(text);
  const named = session.client
    .all("/side-prompts")
    .then((all) => ({ prompt: pick(all, name, "Side Prompt").key, ...params }));
  return start(session, "side_prompt", named);
}

/** @type {Command["run"]} */
async function runSet(session, text) {
  const { name, params } = readRun(text);
  const named = session.client
    .all("/side-prompt-sets")
    .then((all) => ({ set: pick(all, name, "Side Prompt Set").key, ...params }));
  return start(session, "side_prompt_set", named);
}

/**
 * @param {string} word
 * @param {boolean} enabled
 * @returns {Command}
 */
function switchCommand(word, enabled) {
  /** @type {(session: Session, text: string) => Promise<void>} */
  async function run(session, text) {
    const all = await session.client.all("/side-prompts");
    const chosen = text.trim().toLowerCase() === "all" ? all : [pick(all, unquoted(text), "Side Prompt")];
    for (const prompt of chosen.filter((one) => one.enabled !== enabled)) {
      await putItem(session, "/side-prompts", { ...prompt, enabled });
    }
    session.changed();
    session.notify(
      `Turned ${word} ${chosen.length === 1 ? `“${chosen[0].name}”` : count(chosen.length, "Side Prompt")}.`,
    );
  }
  const name = `sideprompt-${word}`;
  return { name, usual: name, help: `Turns a Side Prompt's automatic runs ${word}.`, takes: '"Name", or all', run };
}

/**
 * @param {Session} session
 * @param {{highest_processed: number | null}} view
 */
function tellBoundary(session, { highest_processed: last }) {
  session.notify(last === null ? "The next memory starts at message 0." : `Memories reach message ${last}.`);
  return last ?? -1;
}

/** Registering a slash command with SillyTavern. One that fails stops its script. */

import { describe } from "../../components/dom.js";
import { context } from "../tavern-api.js";

/**
 * @import {Session} from "./index.js"
 *
 * @typedef {object} Command
 * @property {string} name It always answers to this after `lw-`.
 * @property {string} [usual] Its name in the extension that it comes from.
 * @property {string} help
 * @property {string} [takes] What follows the command.
 * @property {Record<string, string>} [named] Its `name=number` arguments.
 * @property {Record<string, string>} [switches] Its `name=true` arguments.
 * @property {(session: Session, text: string, named: Record<string, string>) => Promise<unknown>} run
 */

/** What a command gives when the user cancels its question. That is no error, but the rest of a script must not run. */
export const DECLINED = Symbol("declined");

/**
 * @param {Session} session
 * @param {Command} command
 * @param {boolean} theirs Whether the extension that its usual name comes from is enabled.
 */
export function addCommand(session, { name, usual, help, takes, named = {}, switches = {}, run }, theirs) {
  const { SlashCommandParser, SlashCommand, SlashCommandArgument, SlashCommandNamedArgument, ARGUMENT_TYPE } =
    context();
  /** @type {(descriptions: Record<string, string>, type: string) => unknown[]} */
  const namedArguments = (descriptions, type) =>
    Object.entries(descriptions).map(([key, description]) =>
      SlashCommandNamedArgument.fromProps({ name: key, description, typeList: [type] }),
    );
  /** @type {(options: Record<string, any>, text: unknown) => Promise<string>} */
  async function callback(options, text) {
    try {
      const result = await run(session, String(text), options);
      if (result !== DECLINED) return String(result ?? "");
      options._abortController?.abort("Canceled.", true);
    } catch (error) {
      session.notify(describe(error), "error");
      options._abortController?.abort(describe(error), true);
    }
    return "";
  }
  const command = SlashCommand.fromProps({
    name: `lw-${name}`,
    aliases: usual && !theirs && !(usual in SlashCommandParser.commands) ? [usual] : [],
    helpString: help,
    callback,
    rawQuotes: true,
    unnamedArgumentList: takes ? [SlashCommandArgument.fromProps({ description: takes, isRequired: true })] : [],
    namedArgumentList: [
      ...namedArguments(named, ARGUMENT_TYPE.NUMBER),
      ...namedArguments(switches, ARGUMENT_TYPE.BOOLEAN),
    ],
  });
  SlashCommandParser.addCommandObject(command);
}

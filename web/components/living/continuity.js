/** Whether the last reply contradicts what is known: the badge, and the findings behind it. */

import { openDialog } from "../dialog.js";
import { action, button, h } from "../dom.js";
import { count } from "../format.js";
import { live } from "../live.js";
import { note, pairs, pill, prose, row, section } from "../panels/kit/blocks.js";
import { resultOf } from "../panels/kit/jobs.js";
import { aboutOpenChat, Memory, openChat } from "./memory.js";

/**
 * @import {Host} from "../host.js"
 * @import {Values} from "../panels/kit/form.js"
 */

/** @param {Values} check */
function verdict({ state, conflicts }) {
  if (state === "conflicts") return pill(count(conflicts.length, "conflict"), "warning");
  return state === "clean" ? pill("Clean", "success") : pill("Checking…", "info");
}

/** @param {Host} host */
export const continuityBadge = (host) =>
  aboutOpenChat(host, "/continuity", (check, memory) => {
    const props = { class: "lw-quiet", title: "Continuity of the last reply", "data-key": "continuity" };
    return check.state !== "unchecked" && button(verdict(check), () => openFindings(memory), props);
  });

/**
 * Checks the last reply, and shows what was found.
 * @param {Host} host
 * @returns {Promise<Values | undefined>}
 */
export async function checkLastReply(host) {
  const memory = new Memory(host, openChat(host));
  if (!(await check(memory))) return;
  openFindings(memory);
  return memory.get("/continuity");
}

/** @param {Memory} memory */
export const continuitySection = (memory) =>
  section("Continuity", findings(memory), row(action(memory.host, "Check Last Response", () => check(memory))));

/** @param {Memory} memory */
async function check({ host, chat }) {
  const result = await resultOf(host, "Check the last reply", { kind: "continuity", chat, params: {} });
  if (result?.checked === 0) host.notify("Nothing is known yet that the reply could contradict.");
  return result?.checked;
}

/** @param {Memory} memory */
const openFindings = (memory) => openDialog({ title: "Continuity", body: findings(memory) });

/** @param {Memory} memory */
const findings = (memory) =>
  live(memory, async () => {
    const found = await memory.get("/continuity");
    if (found.state === "unchecked") return note("The last reply has not been checked against what is known.");
    return [
      row(verdict(found), found.position !== null && note(`Message ${found.position}`)),
      h("ul", { class: "lw-list lw-stack lw-feedback" }, found.conflicts.map(conflictCard)),
      found.note && [note("The next reply is written with this note, once:"), prose(found.note)],
    ];
  });

/** @param {Values} conflict */
const conflictCard = ({ claim, known }) =>
  h("li", { class: "lw-card" }, pairs({ the_reply: claim, what_is_known: known }));

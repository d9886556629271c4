/** The status line: whether SillyTavern and the service are in step, and if not, why and what to do. */

import { confirmDialog } from "../../components/dialog.js";
import { action, describe, fill, h, problem } from "../../components/dom.js";
import { mounted } from "../../components/live.js";
import { session } from "../session.js";
import { context, load } from "../tavern-api.js";

/** @type {Record<string, {label: string, run: () => unknown}>} By the problem's code. */
const REMEDIES = {
  chat_behind: { label: "Reload the chat", run: () => context().reloadCurrentChat() },
  page_expired: { label: "Reload the page", run: () => location.reload() },
  would_lose_messages: { label: "Sync anyway", run: syncAnyway },
};
const MEANWHILE = "You can go on chatting with the memory last received. Lorewright catches up when it is back.";
const TRY_AGAIN = { label: "Try again", run: () => session.flush() };

/** @param {{quiet?: boolean}} [options] A quiet line shows nothing while all is well. */
export function statusLine({ quiet = false } = {}) {
  let shown = "";
  /** @param {HTMLElement} element */
  function draw(element) {
    const [level, text] = summary();
    if (text === shown) return; // a screen reader would repeat it
    shown = text;
    element.dataset.level = level;
    element.hidden = quiet && level === "success";
    const { label, run } = REMEDIES[session.problem?.code] ?? TRY_AGAIN;
    fill(
      element,
      problem(session.problem ?? text, level),
      session.problem && h("div", null, action(session, label, run)),
    );
  }
  /** @param {HTMLElement} element */
  function start(element) {
    draw(element);
    return session.onStatus(() => draw(element));
  }
  return mounted(start, { class: "lw-connection lw-stack", role: "status" });
}

/** Stands above the message box while syncing is stopped by something that only the user can settle. */
export function stoppedSyncNotice() {
  let shown = "";
  /** @param {HTMLElement} element */
  function draw(element) {
    const remedy = REMEDIES[session.problem?.code];
    const text = remedy ? `Syncing has stopped. ${describe(session.problem)}` : "";
    if (text === shown) return;
    shown = text;
    const parts = remedy && [h("span", { class: "lw-grow" }, text), action(session, remedy.label, remedy.run)];
    fill(element, parts && h("div", { class: "lw-problem lw-warning lw-row lw-paused" }, parts));
  }
  return mounted((element) => session.onStatus(() => draw(element)), { class: "lw-feedback", role: "status" });
}

/** Shows one notice when syncing stops, however many attempts fail after it. */
export function announceProblems() {
  let failing = false;
  session.onStatus(() => {
    const { problem, connected } = session;
    const comfort = connected ? "" : ` ${MEANWHILE}`;
    if (problem && !failing) session.notify(`${problem.message}${comfort}`, "warning");
    failing = Boolean(problem);
  });
}

/** SillyTavern shows its notices inside the topmost dialog, and takes them out only when one of its own closes. */
export async function rescueNotices() {
  const { fixToastrForDialogs } = await load("popup");
  document.addEventListener("close", () => fixToastrForDialogs(), { capture: true });
}

/** @returns {[level: any, text: string]} */
function summary() {
  const { pairing, connected, route, problem, failedBooks } = session;
  if (!pairing) return ["info", "Not paired. Start Lorewright, and paste the link that it prints."];
  if (problem) return ["error", describe(problem)];
  if (!connected) return ["info", `Connecting to ${pairing.byPlugin ? "Lorewright" : pairing.url}…`];
  const failures = failedBooks.map(
    ({ name, error }) => `The lorebook “${name}” could not be synced. ${describe(error)}`,
  );
  if (failures.length) return ["warning", failures.join(" ")];
  if (pairing.byPlugin) return ["success", "Connected. Lorewright starts and stops with SillyTavern."];
  return ["success", `Connected ${route.relayed ? "through SillyTavern's relay plugin" : `to ${pairing.url}`}.`];
}

async function syncAnyway() {
  const message = `${session.problem.message} Memories of the deleted messages are switched off.`;
  if (await confirmDialog({ title: "Sync this chat as it is now?", message, confirm: "Sync", danger: true })) {
    await session.flush({ force: true });
  }
}

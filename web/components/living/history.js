/** Every change to one item, and the way back to any of them. */

import { openDialog } from "../dialog.js";
import { action, h } from "../dom.js";
import { formatTime, joinWithDots } from "../format.js";
import { pairs, pill, row } from "../panels/kit/blocks.js";
import { paged } from "../panels/kit/pages.js";
import { routeOf } from "./memory.js";

/**
 * @import {Values} from "../panels/kit/form.js"
 * @import {Memory} from "./memory.js"
 */

/** @type {Record<string, string>} */
const ACTIONS = {
  tell: "Written",
  confirm: "Confirmed",
  amend: "Changed",
  reveal: "Told to others",
  delete: "Deleted",
};
/** @type {Record<string, string>} */
const LOST_SUPPORT = { changed: "Its messages were edited", gone: "Its messages are gone", undone: "Undone" };
const BOOKKEEPING = ["extra", "replaces", "merges", "contradicts"];
/** @type {Record<string, string>} */
const LABELS = {
  secret_to: "known only to",
  witnesses: "witnessed by",
  due_day: "due on day",
  secondhand: "only heard of",
};
const PAGE = 20;

/** @type {(memory: Memory, fact: Values) => void} */
export function openHistory(memory, fact) {
  /** @param {Values} revision */
  async function restore({ id }) {
    await memory.send("POST", `${routeOf(fact)}/restore`, { revision: id });
    dialog.close();
    memory.host.notify("Restored. The version that it replaced is in the history.", "success");
  }

  /** @type {(revision: Values, isCurrent: boolean) => HTMLElement} */
  function card(revision, isCurrent) {
    const { action: verb, job, created_at, support, changes } = revision;
    const offered = !isCurrent && verb !== "delete";
    return h(
      "li",
      { class: "lw-card lw-item lw-stack" },
      row(
        h("strong", null, joinWithDots(`${ACTIONS[verb]} by ${author(job)}`, formatTime(created_at))),
        support in LOST_SUPPORT && pill(LOST_SUPPORT[support], "warning"),
      ),
      pairs(readable(changes)),
      offered && row(action(memory.host, "Restore this version", () => restore(revision))),
    );
  }

  const { element } = paged(
    null,
    async (cursor) => ({ ...(await memory.get(`${routeOf(fact)}/revisions`, { limit: PAGE, cursor })), cursor }),
    ({ items, cursor }) => {
      const current = cursor ? null : items.find((/** @type {Values} */ { support }) => support === "whole");
      const cards = items.map((/** @type {Values} */ revision) => card(revision, revision === current));
      return h("ol", { class: "lw-list lw-stack" }, cards);
    },
  );
  const dialog = openDialog({ title: "History", body: element });
}

/** @param {string | null} job */
const author = (job) => (job === "smart-memory" ? "Smart Memory" : job ? "a job" : "you");

/** @param {Values} changes */
function readable({ fields, ...rest }) {
  const told = Object.entries(rest)
    .map(([name, value]) =>
      name === "secret_to" && !value?.length ? ["known to", "everyone"] : [LABELS[name] ?? name, value],
    )
    .filter(([name, value]) => !BOOKKEEPING.includes(name) && String(value));
  /** @param {unknown} value */
  const worded = (value) =>
    typeof value === "boolean" ? (value ? "yes" : "no") : [value ?? "removed"].flat().join(", ");
  return Object.fromEntries([...told, ...Object.entries(fields ?? {})].map(([name, value]) => [name, worded(value)]));
}

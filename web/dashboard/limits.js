/** What holds calls back: the daily cap, and where each connection stands. */

import { catalog, inputProps } from "../components/catalog.js";
import { busy, button, field, h, problem } from "../components/dom.js";
import { count, formatTime, joinWithDots, money } from "../components/format.js";
import { jobFeed } from "../components/jobs/feed.js";
import { holdText } from "../components/jobs/job.js";
import { live } from "../components/live.js";

/** @import {Host} from "../components/host.js" */

/** @param {Host} host */
export function dailyCap(host) {
  const today = live(jobFeed(host), async () => {
    const cap = await host.client.get("/usage/cap");
    const spent = joinWithDots(count(cap.tokens_today, "token"), cap.cost_today > 0 && `cost ${money(cap.cost_today)}`);
    const capped = cap.tokens !== null || cap.cost !== null;
    return [
      h("div", null, capped ? `Today: ${spent}. The next day begins ${formatTime(cap.next_day)}.` : "There is no cap."),
      cap.warnings.map((/** @type {{message: string}} */ warning) => problem(warning, "warning")),
    ];
  });
  const form = live(null, async () => capForm(host, await host.client.get("/usage/cap")));
  return h("section", { class: "lw-card lw-stack" }, h("h2", null, "Daily cap"), today, form);
}

/**
 * @param {Host} host
 * @param {{tokens: number | null, cost: number | null}} cap
 */
function capForm(host, cap) {
  const [tokens, cost] = /** @type {const} */ (["tokens", "cost"]).map((name) =>
    h("input", {
      class: "lw-input",
      type: "number",
      ...inputProps(catalog().bounds.daily_cap[name]),
      value: cap[name] ?? "",
    }),
  );
  const submit = button("Save the cap", () => {}, { type: "submit" });
  /** @param {HTMLInputElement} input */
  const amount = (input) => (input.value === "" ? null : input.valueAsNumber);

  async function save() {
    const utc_offset = -new Date().getTimezoneOffset();
    await host.client.put("/usage/cap", { tokens: amount(tokens), cost: amount(cost), utc_offset });
    host.notify("The daily cap is saved.", "success");
    host.changed();
  }

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    busy(host, submit, save);
  }

  return h(
    "form",
    { class: "lw-stack", onsubmit },
    h("div", { class: "lw-row lw-controls" }, field("Tokens a day", tokens), field("Cost a day", cost), submit),
    h("p", { class: "lw-muted" }, "Leave both empty for no cap. Jobs that reach it go on after midnight."),
  );
}

/** @param {Host} host */
export function connections(host) {
  return live(jobFeed(host), async () => (await host.client.get("/queue")).connections.map(connectionCard), {
    class: "lw-stack",
  });
}

/** @param {Record<string, any>} connection */
function connectionCard(connection) {
  /** @type {(used: number, limit: number | null, unit: string) => string} */
  const share = (used, limit, unit) =>
    limit ? `${used.toLocaleString()} of ${count(limit, unit)}` : count(used, unit);
  const requests = share(connection.requests_this_minute, connection.requests_per_minute, "request");
  const tokens = share(connection.tokens_this_minute, connection.tokens_per_minute, "token");
  const facts = joinWithDots(
    `${count(connection.in_flight, "call")} under way`,
    connection.narrowed_to && `slowed to ${connection.narrowed_to} at once`,
    `${requests} and ${tokens} this minute`,
    connection.down_since && `down since ${formatTime(connection.down_since)}`,
  );
  return h(
    "section",
    { class: "lw-card lw-stack" },
    h("h2", null, connection.base_url || "SillyTavern tab"),
    h("div", { class: "lw-muted" }, facts),
    connection.profiles.map(profileLine),
  );
}

/** @param {Record<string, any>} profile */
function profileLine({ name, waiting, context_tokens, rejected_fields }) {
  const facts = joinWithDots(
    waiting ? holdText(waiting) : "Ready",
    context_tokens && `a context of ${count(context_tokens, "token")}`,
    rejected_fields.length > 0 && `left out because the server rejects them: ${rejected_fields.join(", ")}`,
  );
  return h("div", null, h("strong", null, name), `: ${facts}`);
}

/** Tokens and money over time, and the limits on them. */

import { empty, h } from "../../components/dom.js";
import { count, money } from "../../components/format.js";
import { kindName } from "../../components/jobs/job.js";
import { live } from "../../components/live.js";
import { link } from "../address.js";
import { connections, dailyCap } from "../limits.js";
import { chatFilter, filter, heading } from "../parts.js";

/** @import {Spent} from "../../components/jobs/job.js" */

const PERIODS = [
  ["", "30 days"],
  ["7", "7 days"],
  ["90", "90 days"],
  ["365", "A year"],
];

/** @param {Spent} spent */
const tokens = (spent) => spent.prompt_tokens + spent.completion_tokens;

/** @param {string} day */
const dayName = (day) => new Date(`${day}T00:00`).toLocaleDateString(undefined, { dateStyle: "medium" });

/** Stands for the profile tests among the chats. No chat's name holds this character. */
const PROFILE_TESTS = "\0";

/** @param {string} id */
function chatName(id) {
  if (id === PROFILE_TESTS) return "Profile tests";
  return id ? link(id, "chats", { chat: id }) : "Deleted chats";
}

/** @param {{total: Spent, profiles: Record<string, Spent>}} usage */
function unpricedNote({ total, profiles }) {
  const names = Object.keys(profiles).flatMap((name) => (profiles[name].unpriced_calls ? `“${name}”` : []));
  const whose = new Intl.ListFormat("en").format(names);
  return total.unpriced_calls
    ? ` That leaves out ${count(total.unpriced_calls, "call")} to ${whose}, made without prices.`
    : "";
}

/** @type {import("../shell.js").Page} */
export function usagePage(host, { chat, days }) {
  const report = live(host, async () => {
    const usage = await host.client.get("/usage", { chat, days, utc_offset: -new Date().getTimezoneOffset() });
    if (usage.total.calls === 0) {
      return empty(
        "No model was called in this period. Choose a longer one, or ",
        link("catch up on a chat", "catch-up"),
        ".",
      );
    }
    /** @type {(group: Record<string, Spent>) => [string, Spent][]} */
    const ranked = (group) => Object.entries(group).sort(([, one], [, other]) => tokens(other) - tokens(one));
    /** @type {[string, Spent][]} */
    const calendar = Object.entries(usage.days);
    /** @type {[string, Spent][]} */
    const tests = usage.profile_tests.calls ? [[PROFILE_TESTS, usage.profile_tests]] : [];
    return [
      h(
        "p",
        null,
        h("strong", null, count(tokens(usage.total), "token")),
        ` in ${count(usage.total.calls, "model call")}.`,
        usage.total.cached_tokens > 0 && ` Providers had ${usage.total.cached_tokens.toLocaleString()} of them cached.`,
        usage.total.cost !== null && [" At your prices, that cost ", h("strong", null, money(usage.total.cost)), "."],
        usage.total.cost !== null && unpricedNote(usage),
      ),
      chart(calendar),
      table("Chat", [...ranked(usage.chats), ...tests], chatName),
      table("Kind", ranked(usage.kinds), (kind) => (kind === "doctor" ? "Profile tests" : kindName(kind))),
      table("Profile", ranked(usage.profiles), String),
      table("Model", ranked(usage.models), String),
      table("Day", calendar.filter(([, spent]) => spent.calls).reverse(), dayName),
      h(
        "p",
        { class: "lw-muted" },
        "Where a provider reports no token counts, they are estimated.",
        usage.total.cost === null && " To see money, enter prices in a profile.",
      ),
    ];
  });
  return [
    heading("Tokens", chatFilter(host), filter("Period", "days", PERIODS)),
    report,
    dailyCap(host),
    connections(host),
  ];
}

/**
 * A column for each day. The table of days says the same to a screen reader.
 * @param {[string, Spent][]} calendar
 */
function chart(calendar) {
  const peak = Math.max(1, ...calendar.map(([, spent]) => tokens(spent)));
  /** @type {(series: string, amount: number) => HTMLElement} */
  const part = (series, amount) => h("span", { "data-series": series, style: { height: `${(100 * amount) / peak}%` } });
  const columns = calendar.map(([day, spent]) =>
    h(
      "div",
      { title: `${dayName(day)}: ${count(tokens(spent), "token")}` },
      part("reply", spent.completion_tokens),
      part("prompt", spent.prompt_tokens),
    ),
  );
  /** @type {(series: string, label: string) => HTMLElement} */
  const key = (series, label) => h("li", null, h("span", { "data-series": series }), label);
  return h(
    "figure",
    { class: "lw-card lw-stack", "aria-hidden": true },
    h(
      "ul",
      { class: "lw-list lw-row lw-legend lw-muted" },
      key("prompt", "Prompts"),
      key("reply", "Replies"),
      h("li", null, `Busiest day: ${count(peak, "token")}`),
    ),
    h("div", { class: "lw-chart" }, columns),
    h("div", { class: "lw-row lw-muted" }, h("span", { class: "lw-grow" }, dayName(calendar[0][0])), "Today"),
  );
}

/**
 * @param {string} subject
 * @param {[string, Spent][]} rows
 * @param {(key: string) => string | Node} name
 */
function table(subject, rows, name) {
  const priced = rows.some(([, spent]) => spent.cost !== null);
  const head = [subject, "Calls", "Prompts", "Replies", ...(priced ? ["Cost"] : [])].map((title) =>
    h("th", { scope: "col" }, title),
  );
  const body = rows.map(([key, { calls, prompt_tokens, completion_tokens, cost, unpriced_calls }]) =>
    h(
      "tr",
      null,
      h("th", { scope: "row" }, name(key)),
      [calls, prompt_tokens, completion_tokens].map((n) => h("td", null, n.toLocaleString())),
      priced && h("td", null, cost === null ? "–" : `${unpriced_calls ? "at least " : ""}${money(cost)}`),
    ),
  );
  const label = `Tokens by ${subject.toLowerCase()}`;
  return h(
    "div",
    { class: "lw-card lw-scrolls", tabindex: 0, role: "group", "aria-label": subject },
    h(
      "table",
      { class: "lw-figures", "aria-label": label },
      h("thead", null, h("tr", null, head)),
      h("tbody", null, body),
    ),
  );
}

/** A list of jobs that keeps itself current. */

import { arrange, button, empty, fill, h, problem } from "../dom.js";
import { mounted, oneAtATime } from "../live.js";
import { jobFeed } from "./feed.js";
import { jobTitle } from "./job.js";
import { jobRow } from "./row.js";

/**
 * @import {Selection} from "../bulk.js"
 * @import {Client, Query} from "../client.js"
 * @import {Child} from "../dom.js"
 * @import {Host} from "../host.js"
 * @import {JobAction} from "./actions.js"
 * @import {Job} from "./job.js"
 */

const PAGE = 20;
const LONGEST_PAGE = 500;

/**
 * @param {Host} host
 * @param {object} options
 * @param {(count: number) => Promise<Job[]>} options.load At least `count` jobs, if there are that many.
 * @param {() => Child} [options.advice] What to say when there are none.
 * @param {JobAction[]} [options.more]
 * @param {() => string | null} [options.profile] The profile that a stopped job goes on with.
 * @param {Selection} [options.selection]
 * @param {(jobs: Job[]) => void} [options.onShown]
 */
export function jobList(host, { load, advice, more, profile, selection, onShown }) {
  /** @type {Map<string, ReturnType<typeof jobRow>>} */
  let rows = new Map();
  let wanted = PAGE;
  const status = h("div", null, h("p", { class: "lw-muted" }, "Loading…"));
  const list = h("ul", { class: "lw-list lw-stack", tabindex: -1, "aria-label": "Jobs" });
  const older = button("Show more", showMore, { hidden: true });

  const refresh = oneAtATime(async () => {
    try {
      show(await load(wanted));
    } catch (error) {
      fill(status, problem(error)).hidden = false;
    }
  });

  function showMore() {
    wanted += PAGE;
    refresh();
  }

  /** @param {Job[]} jobs */
  function show(jobs) {
    rows = new Map(jobs.map((job) => [job.id, rowFor(job)]));
    arrange(
      list,
      [...rows.values()].map((row) => row.element),
      list,
    );
    fill(status, advice && empty(advice())).hidden = jobs.length > 0 || !advice;
    older.hidden = jobs.length < wanted;
    selection?.keepOnly(jobs);
    onShown?.(jobs);
  }

  /** @param {Job} job */
  function rowFor(job) {
    const row = rows.get(job.id);
    row?.update(job);
    return row ?? jobRow(host, job, { more, profile, lead: selection?.box(job.id, jobTitle(job)) });
  }

  function start() {
    refresh();
    const subscriptions = [jobFeed(host).onChange(refresh), host.onChange(refresh)];
    const clock = setInterval(() => {
      for (const row of rows.values()) if (row.element.matches("[data-state=queued], [data-state=running]")) row.tick();
    }, 1000);
    return () => {
      clearInterval(clock);
      for (const unsubscribe of subscriptions) unsubscribe();
    };
  }

  return { element: mounted(start, { class: "lw-stack" }, status, list, older), refresh };
}

/**
 * The newest `count` jobs that match, however many pages that takes.
 * @param {Client} client
 * @param {Query} query
 * @param {number} count
 * @returns {Promise<Job[]>}
 */
export async function newestJobs(client, query, count) {
  const { items, next } = await client.get("/jobs", { ...query, limit: Math.min(count, LONGEST_PAGE) });
  const rest = count - items.length;
  return next && rest > 0 ? [...items, ...(await newestJobs(client, { ...query, cursor: next }, rest))] : items;
}

/**
 * The newest `count` pieces of work, and every older one that is still open.
 * @param {Client} client
 * @param {string | null} chat
 * @param {number} count
 * @returns {Promise<Job[]>}
 */
export async function recentWork(client, chat, count) {
  return (await client.get("/activity", { chat, recent: Math.min(count, LONGEST_PAGE) })).items;
}

/**
 * The newest `count` pieces of work that were cleared from the list. They can still be undone.
 * @param {Client} client
 * @param {string | null | undefined} chat
 * @param {number} count
 * @param {string} [kind]
 */
export const clearedWork = (client, chat, count, kind) =>
  newestJobs(client, { chat, kind, dismissed: true, top_level: true }, count);

/** What a job is, and what to say about it. */

import { catalog } from "../catalog.js";
import { describe } from "../dom.js";
import { count, duration, joinWithDots, messageRange, money, sentenceCase } from "../format.js";
import { OUTCOMES } from "../living/jobs.js";

/**
 * @import {Problem} from "../client.js"
 * @import {Level} from "../host.js"
 *
 * @typedef {"queued" | "running" | "needs_review" | "blocked" | "completed" | "failed" | "canceled"} State
 *
 * @typedef {object} Spent
 * @property {number} calls
 * @property {number} prompt_tokens
 * @property {number} cached_tokens
 * @property {number} completion_tokens
 * @property {number | null} cost
 * @property {number} [unpriced_calls] Only in the usage report.
 *
 * @typedef {{reason: string, message: string, until: string | null}} Hold Why no call is starting.
 *
 * @typedef {object} Job
 * @property {string} id
 * @property {string} kind
 * @property {string | null} subject
 * @property {string} chat
 * @property {State} state
 * @property {string | null} stage
 * @property {Record<string, any>} params
 * @property {string | null} profile
 * @property {string | null} fallback
 * @property {Hold | null} waiting
 * @property {boolean} automatic
 * @property {boolean} dismissed
 * @property {boolean} review
 * @property {string | null} parent_id
 * @property {{done: number, total: number}} progress
 * @property {number} attempts
 * @property {Problem | null} error
 * @property {Record<string, any> | null} draft
 * @property {Record<string, any> | null} result
 * @property {Spent} usage
 * @property {string} created_at
 * @property {string | null} started_at
 * @property {string | null} finished_at
 * @property {string | null} next_attempt_at
 * @property {string | null} undone_at
 * @property {Partial<Record<State, number>>} [beneath] Its open descendants, counted. Only `/activity` has this.
 */

/** @type {Record<State, Level | null>} */
export const STATE_LEVELS = {
  queued: "info",
  running: "info",
  needs_review: "warning",
  blocked: "warning",
  completed: "success",
  failed: "error",
  canceled: null,
};

/** @type {Record<string, string>} */
const STAGES = {
  waiting_for_turn: "Waiting for earlier work",
  waiting_for_slot: "Waiting for the model to be free",
  backing_off: "Waiting to try again",
  waiting_for_worker: "Waiting for a worker",
  working: "Working",
  waiting_for_children: "Working through its parts",
};

/**
 * Whether the job, or any that it started, is in one of these states.
 * @param {Job} job
 * @param {...State} states
 */
export function hasState(job, ...states) {
  return states.some((state) => job.state === state || job.beneath?.[state]);
}

/**
 * Whether anything will happen without the user. A parent may be running only to wait for a review.
 * @param {Job} job
 */
export function isInProgress(job) {
  const onlyWaits = job.stage === "waiting_for_children" && job.beneath;
  return onlyWaits ? Boolean(onlyWaits.queued || onlyWaits.running) : hasState(job, "queued", "running");
}

/** @param {Job} job */
export const needsAttention = (job) => hasState(job, "needs_review", "blocked", "failed");

/**
 * The state to show. A parent that waits only for reviews is not running in any sense that the user cares about.
 * @param {Job} job
 */
export const shownState = (job) =>
  job.stage && !isInProgress(job) && hasState(job, "needs_review") ? "needs_review" : job.state;

/**
 * Whether there is anything to cancel. Parts that a failure holds up are given up by dismissing it.
 * @param {Job} job
 */
export const isUnfinished = (job) => job.state === "blocked" || hasState(job, "queued", "running", "needs_review");

/** @param {Job} job */
export const isStopped = (job) => ["blocked", "failed", "canceled"].includes(job.state);

/** @param {string} kind */
export const kindName = (kind) => catalog().kinds[kind]?.label ?? sentenceCase(kind);

/** @param {string | null} stage */
export const stageName = (stage) => stage && (STAGES[stage] ?? sentenceCase(stage));

/** @param {Job} job */
export function jobTitle({ kind, subject, params }) {
  const { topic, tier, start, end } = params;
  return joinWithDots(
    kindName(kind),
    subject ?? topic,
    tier && sentenceCase(catalog().consolidation_tiers[tier] ?? ""),
    Number.isInteger(start) && end >= start && messageRange({ start, end }),
  );
}

/** @param {Hold} hold */
export function holdText({ message, until }) {
  return joinWithDots(message, until && `next call in ${duration((Date.parse(until) - Date.now()) / 1000)}`);
}

/** @param {Pick<Spent, "cached_tokens" | "cost">} spent */
export function costText({ cached_tokens, cost }) {
  return joinWithDots(
    cached_tokens > 0 && `${cached_tokens.toLocaleString()} cached`,
    cost !== null && `cost ${money(cost)}`,
  );
}

/**
 * Says what the job is waiting for and how long it has taken.
 * @param {Job} job
 */
export function timing(job) {
  /** @type {(from: string | null, to: string | null) => number} */
  const seconds = (from, to) => ((to ? Date.parse(to) : Date.now()) - (from ? Date.parse(from) : Date.now())) / 1000;
  if (job.waiting && isInProgress(job)) return holdText(job.waiting);
  if (job.next_attempt_at) return `Trying again in ${duration(seconds(null, job.next_attempt_at))}`;
  if (job.finished_at) return job.started_at && `took ${duration(seconds(job.started_at, job.finished_at))}`;
  return (
    isInProgress(job) &&
    job.stage &&
    joinWithDots(stageName(job.stage), duration(seconds(job.started_at ?? job.created_at, null)))
  );
}

/**
 * Says what the job has saved.
 * @param {Job} job
 */
export function outcome({ kind, result }) {
  if (result && kind in OUTCOMES) return OUTCOMES[kind](result);
  const { title, memories, summaries, updates, regenerated, skipped, excerpts, hidden_skipped: hidden } = result ?? {};
  return joinWithDots(
    title ??
      joinWithDots(
        memories > 0 && `${count(memories, "memory", "memories")} saved`,
        summaries?.length > 0 && `${count(summaries.length, "summary", "summaries")} saved`,
        updates > 0 && count(updates, "tracker update"),
        regenerated > 0 && `${count(regenerated, "entry", "entries")} regenerated`,
      ),
    skipped?.length > 0 && `${count(skipped.length, "entry", "entries")} passed over`,
    excerpts > 0 && "word-for-word excerpts, since no model is set up",
    hidden > 0 && `${count(hidden, "hidden message")} skipped`,
  );
}

/**
 * The notice for a job that has finished or stopped. A canceled job gets none, since the user canceled it.
 * @param {Job} job
 * @returns {{message: string, level: Level} | null}
 */
export function notice(job) {
  const title = jobTitle(job);
  if (job.state === "canceled") return null;
  if (hasState(job, "needs_review")) return { message: `${title} is ready for your review.`, level: "info" };
  if (isStopped(job)) {
    const level = job.state === "failed" ? "error" : "warning";
    return {
      message: `${title} ${job.state === "failed" ? "failed" : "is blocked"}. ${describe(job.error ?? "")}`,
      level,
    };
  }
  if (needsAttention(job)) return { message: `${title} is saved, but the work after it stopped.`, level: "warning" };
  const saved = outcome(job);
  if (job.automatic && (!saved || catalog().kinds[job.kind]?.routine)) return null;
  return { message: saved ? `${title}: ${saved}` : `${title} is done.`, level: "success" };
}

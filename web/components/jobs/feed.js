/** The one poller of a page. It keeps the badge current, gives notices, and tells the host when work is saved. */

import { path } from "../client.js";
import { emitter } from "../host.js";
import { oneAtATime } from "../live.js";
import { isInProgress, needsAttention, notice } from "./job.js";

/**
 * @import {Client} from "../client.js"
 * @import {Host} from "../host.js"
 * @import {Job} from "./job.js"
 */

const PAUSE = { active: 1_000, idle: 15_000, hidden: 60_000 };
const TIMEOUT = 20_000;
/** The host redraws and syncs on every change, so it hears of a long job's parts only this often. */
const PROGRESS_PAUSE = 3_000;

/** @type {WeakMap<Host, JobFeed>} */
const feeds = new WeakMap();

/**
 * The host's feed. It polls for as long as anything listens to it.
 * @param {Host} host
 */
export function jobFeed(host) {
  const feed = feeds.get(host) ?? new JobFeed(host);
  feeds.set(host, feed);
  return feed;
}

class JobFeed {
  /** @type {unknown} Why the last poll failed, if it did. */
  error = null;
  /** Whether the user has paused the queue. */
  paused = false;

  #host;
  #changes = emitter();
  #listeners = 0;
  /** @type {(() => void) | undefined} */
  #stopListening;
  /** @type {number | undefined} */
  #timer;
  /** @type {number | undefined} */
  #progressTimer;
  /** @type {{client: Client, etag: string | null, jobs: Map<string, Job>} | null} */
  #seen = null;
  /** @type {Map<string, {at: number, done: number}>} When each moving job was first seen, and how far it was. */
  #firstSeen = new Map();

  /** @param {Host} host */
  constructor(host) {
    this.#host = host;
  }

  /**
   * Fires whenever any job changes, or the service stops or starts answering. A new listener prompts a poll.
   * @param {() => void} listener
   */
  onChange(listener) {
    const unsubscribe = this.#changes.subscribe(listener);
    if (this.#listeners++ === 0) this.#start();
    this.#poll();
    return () => {
      unsubscribe();
      if (--this.#listeners === 0) this.#stopListening?.();
    };
  }

  /** How many pieces of work are moving, and how many wait for the user, in all chats. */
  badge() {
    const jobs = [...(this.#seen?.jobs.values() ?? [])];
    return { active: jobs.filter(isInProgress).length, attention: jobs.filter(needsAttention).length };
  }

  /**
   * Estimates the time left from the pace seen on this page. Null until a part has finished.
   * @param {Job} job
   */
  secondsLeft({ id, progress: { done, total } }) {
    const first = this.#firstSeen.get(id);
    return first && done > first.done
      ? (((Date.now() - first.at) / 1000) * (total - done)) / (done - first.done)
      : null;
  }

  #start() {
    const unsubscribe = this.#host.onChange(this.#poll);
    document.addEventListener("visibilitychange", this.#poll);
    this.#stopListening = () => {
      unsubscribe();
      document.removeEventListener("visibilitychange", this.#poll);
      clearTimeout(this.#timer);
    };
  }

  #poll = oneAtATime(async () => {
    clearTimeout(this.#timer);
    const failedBefore = this.error !== null;
    let changed = false;
    try {
      changed = await this.#read();
      this.error = null;
    } catch (error) {
      this.error = error;
    }
    if (this.#listeners) this.#timer = setTimeout(this.#poll, this.#pause());
    if (changed || failedBefore !== (this.error !== null)) this.#changes.emit();
  });

  #pause() {
    const active = !this.error && this.badge().active > 0;
    if (document.hidden) return active ? PAUSE.idle : PAUSE.hidden;
    return active ? PAUSE.active : PAUSE.idle;
  }

  /** Whether anything has changed. */
  async #read() {
    const { client } = this.#host;
    const before = this.#seen?.client === client ? this.#seen : null; // pairing anew starts afresh
    const fresh = await client.getIfChanged("/activity", before?.etag, { timeout: TIMEOUT });
    if (!fresh) return false;
    /** @type {Job[]} */
    const items = fresh.body.items;
    const jobs = new Map(items.map((job) => [job.id, job]));
    this.#seen = { client, etag: fresh.etag, jobs };
    this.paused = fresh.body.paused;
    this.#firstSeen = new Map(
      items
        .filter(isInProgress)
        .map(({ id, progress }) => [id, this.#firstSeen.get(id) ?? { at: Date.now(), ...progress }]),
    );
    if (before) this.#announce(before.jobs, [...items, ...(await this.#slippedOut(before.jobs, jobs))]);
    return true;
  }

  /**
   * Long work may no longer be among the recent jobs when it finishes.
   * @param {Map<string, Job>} before
   * @param {Map<string, Job>} now
   * @returns {Promise<Job[]>}
   */
  async #slippedOut(before, now) {
    const missing = [...before.values()].filter((job) => isInProgress(job) && !now.has(job.id));
    const found = await Promise.allSettled(missing.map((job) => this.#host.client.get(path`/jobs/${job.id}`)));
    return found.flatMap((answer) => (answer.status === "fulfilled" ? [answer.value] : []));
  }

  /**
   * @param {Map<string, Job>} before
   * @param {Job[]} jobs
   */
  #announce(before, jobs) {
    const newest = Math.max(0, ...[...before.values()].map((job) => Date.parse(job.created_at)));
    // An old job moves up into the list when a newer one is dismissed; that is no news.
    const known = jobs.filter(
      (job) => before.has(job.id) || needsAttention(job) || Date.parse(job.created_at) >= newest,
    );
    const advanced = known.filter((job) => progressKey(job) !== progressKey(before.get(job.id)));
    for (const job of advanced.filter((job) => !isInProgress(job) && !job.undone_at)) {
      const told = notice(job);
      if (told) this.#host.notify(told.message, told.level);
    }
    if (!advanced.every(isInProgress)) this.#tellHost();
    else if (advanced.length) this.#progressTimer ??= setTimeout(this.#tellHost, PROGRESS_PAUSE);
  }

  #tellHost = () => {
    clearTimeout(this.#progressTimer);
    this.#progressTimer = undefined;
    this.#host.changed();
  };
}

/**
 * A string that changes whenever the job may have saved or undone something, or has stopped.
 * @param {Job} [job]
 */
function progressKey(job) {
  if (!job || isInProgress(job)) return `${job?.progress.done ?? 0}`;
  return [job.state, job.finished_at, job.undone_at, job.attempts, notice(job)?.level].join();
}

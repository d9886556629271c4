"""Use the service while everything under it is broken in turn, then audit it from outside. It needs Linux.

The seed fixes the stories and the order of the faults. Which job a fault hits is up to the scheduler.
"""

import argparse
import itertools
import math
import random
import signal
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.chaos import rig as rigs
from benchmarks.chaos.group_stories import GroupStory, prepare_for_groups
from benchmarks.chaos.mischief import Mischief
from benchmarks.chaos.stories import Client, Story
from benchmarks.stacks import MODES
from tests.support.trackers import define

WORKSPACES = 3
GROUP_EVERY = 7
FAULTS = (*Mischief.ANYWHERE, *Mischief.ON_A_SERVER)
ROWS = {
    "jobs": "Jobs, all completed",
    "entries": "Entries",
    "facts": "Facts",
    "ended": "  that had ended",
    "secrets": "Secrets",
    "prompts": "Prompts checked",
    "recalled": "  with recalled passages",
    "tracker_runs": "Tracker runs",
    "rewinds": "Tracker rewinds",
    "unasked": "Calls started unasked",
    "questions": "Backlogs approved",
    "edits": "Chat edits",
    "renames": "Renames",
    "cancels": "Cancels",
    "retries": "Retries",
    "faults": "Faults",
    **{name: f"  {name}" for name in FAULTS},
    "replies": "Usable replies paid for",
    "repeated": "  lost, and so paid for again",
    "cut_short": "  allowed: runs cut short",
    "seconds": "Seconds",
    "processor": "  of the run's own processor time",
    "findings": "Findings",
}


def parse():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=1)
    add("--jobs", type=int, default=2500, help="at least this many in each mode (default: %(default)s)")
    add("--faults", type=int, default=100, help="this many in each mode (default: %(default)s)")
    add("--minutes", type=float, default=math.inf, help="wind down and audit after this long in each mode")
    add("--writers", type=int, default=6, help="stories played at once (default: %(default)s)")
    add("--groups", action="store_true", help=f"make every story a group's, not one in {GROUP_EVERY}")
    add("--mode", choices=MODES, help="only this one")
    add("--only", nargs="+", choices=FAULTS, default=FAULTS, metavar="FAULT", help=f"of: {', '.join(FAULTS)}")
    add("--lease", type=float, default=2, help="in seconds (default: %(default)s)")
    add("--log", type=Path, help="keep the service's logs, in LOG.<mode>.log")
    add("--no-tmpfs", dest="tmpfs", action="store_false", help="limit file sizes instead of mounting a disk to fill")
    add("--no-lease-check", dest="lease_check", action="store_false", help="break the workers; the audit must fail")
    return parser.parse_args()


class Run:
    def __init__(self, mode, rig, options):
        self._mode, self._rig, self._options = mode, rig, options
        self._clients = [self._new_user(tracks=n == 0) for n in range(WORKSPACES)]
        self._random = random.Random(options.seed)
        self._mischief = Mischief(rig, self._random, self._clients)
        self._numbers, self._stories = itertools.count(), []
        self._calm = threading.Event()
        self._began = time.monotonic()
        self.counts, self.findings = Counter(), self._mischief.findings

    def go(self):
        processor = time.process_time()
        self._report(f"starting, on {'a tmpfs' if self._rig.disk.mounted else 'a limit on file sizes'}")
        writers = [threading.Thread(target=self._write, daemon=True) for _ in range(self._options.writers)]
        for writer in writers:
            writer.start()
        self._do_mischief()
        self._calm.set()
        for writer in writers:
            writer.join()
        for client in self._clients:
            client.wait_until_idle()
        self._report(f"auditing {len(self._stories)} stories")
        with ThreadPoolExecutor(2) as pool:
            for audit in pool.map(lambda story: story.audit(story, self._mischief.shutdowns), self._stories):
                self.counts += audit.counts
                self.findings += audit.findings
        log = self._rig.service.log
        if "Traceback" in log:
            self.findings.append(f"The log has a traceback:\n{log[log.index('Traceback') - 300 :][:4000]}")
        if "of story" in log:
            self.findings.append("The log has story text.")
        self.counts.update(seconds=round(self._seconds()), processor=round(time.process_time() - processor))
        self.counts.update(findings=len(self.findings))
        self._report(f"done, with {len(self.findings)} findings")

    def _seconds(self):
        return time.monotonic() - self._began

    def _report(self, text):
        so_far = f"{self._seconds():4.0f} s {self._jobs_so_far():5} jobs {self.counts['faults']:4} faults"
        print(f"Seed {self._options.seed}, {self._mode}: {so_far}  {text}", file=sys.stderr)

    def _new_user(self, tracks):
        workspace = self._rig.service.new_workspace()
        client = Client(workspace.url, workspace.token)
        client.use(self._rig.model, max_concurrency=6, timeout_seconds=self._rig.lease * 3)
        client.send("PATCH", "/settings", {"consolidation": {"minimums": {"1": 2}}})
        if tracks:
            define(client, after_memory=True)
        prepare_for_groups(client)
        return client

    def _write(self):
        """Each writer plays at least one story."""
        while True:
            number = next(self._numbers)
            kind = GroupStory if self._options.groups or number % GROUP_EVERY == 1 else Story
            story = kind(self._options.seed, number, self._clients[number % WORKSPACES], self._rig.model)
            self._stories.append(story)
            try:
                story.play()
            except Exception as error:
                self.findings.append(f"{story.chat}: {error!r}")
                self._report(self.findings[-1])
            if self._calm.is_set() and (self._is_over() or self._jobs_so_far() >= self._options.jobs):
                return

    def _is_over(self):
        return self.findings or self._seconds() > self._options.minutes * 60

    def _jobs_so_far(self):
        return sum(story.jobs for story in self._stories)

    def _do_mischief(self):
        """Every fault once in each round, spread over the jobs, and only while the model is being called."""
        options, model = self._options, self._rig.model
        names = [name for name in options.only if self._rig.redis or name in Mischief.ANYWHERE]
        rounds = (name for _ in itertools.count() for name in self._random.sample(names, len(names)))
        while names and self.counts["faults"] < options.faults and not self._is_over():
            due = options.jobs * self.counts["faults"] / options.faults
            if self._jobs_so_far() < due or not model.in_flight:
                time.sleep(0.05)
            elif self._mischief.inject(name := next(rounds)):
                self.counts.update(["faults", name])
                self._report(name)


def main():
    options = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the disk is unmounted
    runs = {}
    for mode in [options.mode] if options.mode else MODES:
        with rigs.running(mode, options) as rig:
            runs[mode] = Run(mode, rig, options)
            runs[mode].go()
    print(f"{f'Seed {options.seed}':34}", *(f"{mode:>9}" for mode in (*runs, "all")))
    for key, title in ROWS.items():
        counts = [run.counts[key] for run in runs.values()]
        print(f"{title:34}", *(f"{count:9,}" for count in (*counts, sum(counts))))
    findings = [f"{mode}: {finding}" for mode, run in runs.items() for finding in run.findings]
    print("\n".join(["FAILED", *findings]) if findings else "PASSED: nothing lost, nothing doubled")
    return bool(findings)


if __name__ == "__main__":
    sys.exit(main())

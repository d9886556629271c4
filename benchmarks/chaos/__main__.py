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
from functools import partial
from pathlib import Path

from benchmarks.chaos import rig as rigs
from benchmarks.chaos.audit import Audit
from benchmarks.chaos.mischief import Mischief
from benchmarks.chaos.stories import Client, Story
from benchmarks.stacks import MODES
from tests.support.trackers import define

WORKSPACES = 3
FAULTS = (*Mischief.ANYWHERE, *Mischief.ON_A_SERVER)
ROWS = {
    "jobs": "Jobs, all completed",
    "entries": "Entries",
    "facts": "Facts",
    "edits": "Chat edits",
    "cancels": "Cancels",
    "retries": "Retries",
    "faults": "Faults",
    **{name: f"  {name}" for name in FAULTS},
    "replies": "Usable replies paid for",
    "repeated": "  lost, and so paid for again",
    "cut_short": "  allowed: runs cut short",
    "seconds": "Seconds",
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
    add("--mode", choices=MODES, help="only this one")
    add("--only", nargs="+", choices=FAULTS, default=FAULTS, metavar="FAULT", help=f"of: {', '.join(FAULTS)}")
    add("--lease", type=float, default=2, help="in seconds (default: %(default)s)")
    add("--log", type=Path, help="keep the service's logs, in LOG.<mode>.log")
    add("--no-tmpfs", dest="tmpfs", action="store_false", help="limit file sizes instead of mounting a disk to fill")
    add("--no-lease-check", dest="lease_check", action="store_false", help="break the workers; the audit must fail")
    return parser.parse_args()


class Run:
    def __init__(self, rig, options):
        self._rig, self._options = rig, options
        self._clients = [self._new_user(tracks=n == 0) for n in range(WORKSPACES)]
        self._random = random.Random(options.seed)
        self._mischief = Mischief(rig, self._random, self._clients)
        self._numbers, self._stories = itertools.count(), []
        self._calm = threading.Event()
        self._ends_at = time.monotonic() + options.minutes * 60
        self.counts, self.findings = Counter(), self._mischief.findings

    def go(self):
        began = time.monotonic()
        writers = [threading.Thread(target=self._write, daemon=True) for _ in range(self._options.writers)]
        for writer in writers:
            writer.start()
        self._do_mischief()
        self._calm.set()
        for writer in writers:
            writer.join()
        for client in self._clients:
            client.wait_until_idle()
        with ThreadPoolExecutor(2) as pool:
            for audit in pool.map(partial(Audit, shutdowns=self._mischief.shutdowns), self._stories):
                self.counts += audit.counts
                self.findings += audit.findings
        log = self._rig.service.log
        if "Traceback" in log:
            self.findings.append(f"The log has a traceback:\n{log[log.index('Traceback') - 300 :][:4000]}")
        if "of story" in log:
            self.findings.append("The log has story text.")
        self.counts.update(seconds=round(time.monotonic() - began), findings=len(self.findings))

    def _new_user(self, tracks):
        workspace = self._rig.service.new_workspace()
        client = Client(workspace.url, workspace.token)
        client.use(self._rig.model, max_concurrency=6, timeout_seconds=self._rig.lease * 3)
        client.send("PATCH", "/settings", {"consolidation": {"minimums": {"1": 2}}})
        if tracks:
            define(client, after_memory=True)
        return client

    def _write(self):
        while not (self._calm.is_set() and (self._is_over() or self._jobs_so_far() >= self._options.jobs)):
            number = next(self._numbers)
            story = Story(self._options.seed, number, self._clients[number % WORKSPACES], self._rig.model)
            self._stories.append(story)
            try:
                story.play()
            except Exception as error:
                self.findings.append(f"{story.chat}: {error!r}")

    def _is_over(self):
        return self.findings or time.monotonic() > self._ends_at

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
                time.sleep(0.02)
            elif self._mischief.inject(name := next(rounds)):
                self.counts.update(["faults", name])
                print(f"{self.counts['faults']:4} {name:21} {self._jobs_so_far():5} jobs", file=sys.stderr)


def main():
    options = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the disk is unmounted
    runs = {}
    for mode in [options.mode] if options.mode else MODES:
        with rigs.running(mode, options) as rig:
            print(f"{mode}, on {'a tmpfs' if rig.disk.mounted else 'a limit on file sizes'}", file=sys.stderr)
            runs[mode] = Run(rig, options)
            runs[mode].go()
    print(f"{f'Seed {options.seed}':32}", *(f"{mode:>9}" for mode in (*runs, "all")))
    for key, title in ROWS.items():
        counts = [run.counts[key] for run in runs.values()]
        print(f"{title:32}", *(f"{count:9,}" for count in (*counts, sum(counts))))
    findings = [f"{mode}: {finding}" for mode, run in runs.items() for finding in run.findings]
    print("\n".join(["FAILED", *findings]) if findings else "PASSED: nothing lost, nothing doubled")
    return bool(findings)


if __name__ == "__main__":
    sys.exit(main())

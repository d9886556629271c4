"""A running service in either mode, from the working tree or from a Git revision, and a way to compare the two."""

import argparse
import io
import math
import statistics
import subprocess
import tarfile
import tempfile
import uuid
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial

from benchmarks.idle import cpu_seconds
from tests.support.api import Api
from tests.support.hosting.programs import Postgres, Redis
from tests.support.hosting.service import ROOT, Installation
from tests.support.models.model_server import ModelServer
from tests.support.waiting import wait_until

MODES = ("embedded", "server")
WORKING_TREE = "working tree"


@dataclass(frozen=True)
class Result:
    text: str
    figures: dict[str, float]
    """The numbers to compare between versions, by name."""


class _ExportedInstallation(Installation):
    """Runs the code in another folder, with this environment's packages."""

    def __init__(self, source, folder, **settings):
        super().__init__(folder, **settings)
        self.source = source

    @property
    def environment(self):
        return super().environment | {"PYTHONPATH": self.source}

    def new_workspace(self):
        """Uses that version's own command, because its schema may differ from ours."""
        return Api(self.url, self.run("token", "create", "--workspace", uuid.uuid4().hex).stdout.strip())


def p95(values):
    return sorted(values)[math.ceil(0.95 * len(values)) - 1]


@contextmanager
def exported(revision):
    """A temporary folder that holds the files of a Git revision."""
    archive = subprocess.run(["git", "archive", revision], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        yield folder


@contextmanager
def running(mode, revision=None, **settings):
    """The service of a Git revision, or by default of the working tree."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        install = partial(_ExportedInstallation, stack.enter_context(exported(revision))) if revision else Installation
        if mode == "embedded":
            service = stack.enter_context(closing(install(folder, **settings)))
            service.up()
            service.servers = []
        else:
            redis, postgres = stack.enter_context(closing(Redis())), stack.enter_context(closing(Postgres()))
            urls = {"broker_url": redis.url, "database_url": postgres.new_database()}
            service = stack.enter_context(closing(install(folder, **urls, **settings)))
            service.start("worker")
            service.start_api()
            wait_until(lambda: "The worker is running." in service.log)
            service.servers = [redis.process, postgres.process]
        yield service


def processor_seconds(service):
    """Of all that the service runs, PostgreSQL and Redis included. It reads /proc, so it needs Linux."""
    return sum(map(cpu_seconds, [*service.processes, *service.servers]))


def add_comparison_options(parser):
    parser.add_argument("--against", metavar="GIT_REF", help="also run this revision, in alternating rounds")
    parser.add_argument("--rounds", type=int, help="how often to run each measure (default: 1, or 3 with --against)")


@contextmanager
def running_versions(mode, against=None, **settings):
    """The services to compare, by name: the working tree's, and that of the revision `against` if one is given."""
    revisions = {WORKING_TREE: None} | ({against: against} if against else {})
    with ExitStack() as stack:
        yield {name: stack.enter_context(running(mode, revision, **settings)) for name, revision in revisions.items()}


def compare(label, measure, services, rounds=None):
    """Print the `Result` of `measure(service)` for each service and round, and then each figure's median and range.

    The order is reversed in every other round, so that a drift in the machine's speed affects both versions alike.
    """
    rounds = rounds or (3 if len(services) > 1 else 1)
    samples = defaultdict(lambda: defaultdict(list))
    for number in range(rounds):
        for name in reversed(services) if number % 2 else services:
            result = measure(services[name])
            print(f"{label}{f', {name}' if len(services) > 1 else ''}: {result.text}", flush=True)
            for figure, value in result.figures.items():
                samples[figure][name].append(value)
    if rounds > 1 or len(services) > 1:
        for figure, by_version in samples.items():
            print(f"{label}, {figure}: {_summary(by_version)}", flush=True)


def run_measures(*measures):
    """Run the measures and modes that the command line names, or else all. Each is `measure(mode, service, model)`."""
    by_name = {measure.__name__: measure for measure in measures}
    parser = argparse.ArgumentParser()
    parser.add_argument("only", nargs="*", help=f"any of: {', '.join([*by_name, *MODES])}")
    add_comparison_options(parser)
    options = parser.parse_intermixed_args()
    if unknown := set(options.only) - {*by_name, *MODES}:
        parser.error(f"there is no measure or mode {min(unknown)!r}")
    for mode in [mode for mode in MODES if mode in options.only] or MODES:
        with running_versions(mode, options.against) as services:
            for measure in [by_name[name] for name in by_name if name in options.only] or measures:
                compare(mode, partial(_with_new_model, measure, mode), services, options.rounds)


def _with_new_model(measure, mode, service):
    with closing(ModelServer()) as model:
        return measure(mode, service, model)


def _summary(by_version):
    medians = {name: statistics.median(values) for name, values in by_version.items()}
    parts = [f"{name} {medians[name]:.1f} ({min(seen):.1f} to {max(seen):.1f})" for name, seen in by_version.items()]
    ours = medians.pop(WORKING_TREE)
    return ", ".join(parts + [f"ratio {ours / theirs:.2f}" for theirs in medians.values() if theirs])

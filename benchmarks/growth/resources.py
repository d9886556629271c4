"""What a running service has used, from /proc, and the revisions that a growth benchmark compares."""

import argparse
import os
import re
from pathlib import Path

from benchmarks.stacks import WORKING_TREE


def processor_seconds(service):
    """Of the service's process, and of the children that it has waited for."""
    fields = Path(f"/proc/{service.processes[0].pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def megabytes(service, *, peak=False):
    status = Path(f"/proc/{service.processes[0].pid}/status").read_text()
    return int(re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", status)[1]) / 1024


def new_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", default="ff9d4a2", metavar="GIT_REF", help="0.1.0 by default; '' for none")
    return parser


def versions(given):
    """The revisions to run, by name. `None` is the working tree."""
    return {WORKING_TREE: None} | ({given.against: given.against} if given.against else {})

"""Fault points: the moments in a job's life at which tests can crash the process on purpose.

Only tests set `trap`. Without it, reaching a point costs one comparison.
"""

from collections.abc import Callable
from enum import StrEnum, auto


class Point(StrEnum):
    RECEIVED = auto()
    """A worker has taken the message from the broker."""
    CLAIMED = auto()
    CHECKED = auto()
    """Preflight has passed."""
    ASKING = auto()
    """The model is about to be called."""
    ANSWERED = auto()
    """The reply is in memory and nowhere else."""
    RAN = auto()
    """The run is over, and its outcome is not yet written."""
    APPLIED = auto()
    """The change set is written, and the job is not yet marked as completed."""
    BEFORE_COMMIT = auto()
    AFTER_COMMIT = auto()
    """A transaction has committed, and the jobs that it made runnable are not yet published."""
    PUBLISHED = auto()


trap: Callable[[Point], None] | None = None


def reach(point: Point) -> None:
    if trap is not None:
        trap(point)

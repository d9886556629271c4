"""Every moment of a job's life at which a crash would matter, by name, so that tests can crash there on purpose.

Nothing in the product sets a trap, and no setting does. Without one, reaching a point is one comparison.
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
    """The run is over, and how it ended is not yet written."""
    APPLIED = auto()
    """The change set is written, and the job is not yet marked as completed."""
    BEFORE_COMMIT = auto()
    AFTER_COMMIT = auto()
    """Of any transaction. What it made runnable is not yet published."""
    PUBLISHED = auto()


trap: Callable[[Point], None] | None = None


def reach(point: Point) -> None:
    if trap is not None:
        trap(point)

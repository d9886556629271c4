"""The service under a memory cap, which only Linux can put on a running process."""

import resource
from contextlib import closing, contextmanager

from lorewright.limits import MB
from tests.support.hosting.service import Installation


@contextmanager
def capped_service(folder, megabytes):
    """The cap is on its heap and its threads' stacks, used or not."""
    with closing(Installation(folder)) as service:
        resource.prlimit(service.up().pid, resource.RLIMIT_DATA, (megabytes * MB, megabytes * MB))
        yield service

import time


def wait_until(condition, timeout=90, what=None):
    """The condition's first truthy value. `what` may be a function, to describe how things stood at the end."""
    give_up_at = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > give_up_at:
            raise AssertionError(f"gave up waiting: {what() if callable(what) else what or condition}")
        time.sleep(0.02)
    return value

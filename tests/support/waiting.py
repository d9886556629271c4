import time


def wait_until(condition, timeout=90, what=None):
    """The condition's first truthy value. `what` may be a function, to describe how things stood at the end."""
    began = time.monotonic()
    while not (value := condition()):
        if (waited := time.monotonic() - began) > timeout:
            raise AssertionError(f"gave up waiting: {what() if callable(what) else what or condition}")
        time.sleep(min(0.02 + waited / 20, 0.1))  # asking takes processor time from what is awaited
    return value

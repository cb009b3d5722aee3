import time


def wait_for(probe, what, timeout=90):
    """Polls until `probe()` is truthy, and returns that value."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what} after {timeout} s")
        time.sleep(0.1)
    return value

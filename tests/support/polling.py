"""Waits for something that another process will bring about."""
import time
from collections.abc import Callable

PATIENCE_SECONDS = 20
INTERVAL_SECONDS = 0.01


def eventually(condition: Callable[[], object], seconds: float = PATIENCE_SECONDS) -> bool:
    """For `assert eventually(...)`. An OSError counts as "not yet", until time is up."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if condition():
                return True
        except OSError:
            pass
        time.sleep(INTERVAL_SECONDS)
    return bool(condition())

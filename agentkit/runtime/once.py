"""Slow preparation that many requests may want at once, and none may be held up by."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial

from agentkit.errors import DeadlineError
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.threads import DaemonPool

_POOL = DaemonPool(256)


class Once:
    """One call at a time, on another thread, which goes on when those who wait for it run out of time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[int, Future[None]] | None = None

    def of(self, function: Callable[[], object]) -> Callable[[Deadline], None]:
        """Give a function that waits for the call in progress, or else for a new one of `function`."""
        return partial(self._wait, function)

    def _wait(self, function: Callable[[], object], deadline: Deadline) -> None:
        def call() -> None:
            function()  # What it gives is not kept, since that could be a snapshot of removed data.

        with self._lock:
            if not self._running or self._running[0] != os.getpid() or self._running[1].done():
                self._running = os.getpid(), _POOL.submit(call)
            future = self._running[1]
        if not wait([future], deadline.timeout).done:
            raise DeadlineError("The deadline passed.")
        future.result()

"""Slow preparation that many requests may want at once, and none may be held up by."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Generic, TypeVar

from agentkit.errors import DeadlineError
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.threads import DaemonPool

T = TypeVar("T")

_POOL = DaemonPool(256)


class Once(Generic[T]):
    """One call at a time, on another thread, which goes on when those who wait for it run out of time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[int, Future[T]] | None = None

    def of(self, function: Callable[[], T]) -> Callable[[Deadline], T]:
        """Give a function that waits for the call in progress, or else for a new one of `function`."""
        return partial(self._wait, function)

    def _wait(self, function: Callable[[], T], deadline: Deadline) -> T:
        with self._lock:
            if not self._running or self._running[0] != os.getpid() or self._running[1].done():
                self._running = os.getpid(), _POOL.submit(function)
            future = self._running[1]
        if not wait([future], deadline.timeout).done:
            raise DeadlineError("The deadline passed.")
        return future.result()

"""Running foreign code under a time limit.

Python cannot interrupt a thread, so the caller stops waiting instead. The standard executor joins
its threads at exit, where one hung call would keep the process alive; these are daemons.
"""

import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any, TypeVar

from agentkit.errors import DeadlineError
from agentkit.runtime.deadline import Deadline

T = TypeVar("T")


class DaemonPool:
    """At most `size` daemon threads, started as they are needed."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)  # Threads do not survive a fork.

    def _reset(self) -> None:
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._unstarted = threading.Semaphore(self._size)

    def submit(self, function: Callable[[], T]) -> Future[T]:
        """Start `function` in the caller's context."""
        future: Future[T] = Future()
        context = contextvars.copy_context()
        self._jobs.put((future, lambda: context.run(function)))
        if not self._idle.acquire(blocking=False) and self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._work, name="agentkit", daemon=True).start()
        return future

    def within(self, deadline: Deadline, function: Callable[[], T]) -> T:
        """Return `function()`, or raise DeadlineError on time. With no deadline it runs inline."""
        if deadline.timeout is None:
            return function()
        deadline.check()
        future = self.submit(function)
        if not wait([future], deadline.timeout).done:
            future.cancel()
            raise DeadlineError("The deadline passed.")
        return future.result()

    def _work(self) -> None:
        while True:
            self._run(*self._jobs.get())
            self._idle.release()

    @staticmethod
    def _run(future: Future[T], function: Callable[[], T]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)

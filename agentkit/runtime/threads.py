"""Running foreign code under a time limit.

Python cannot interrupt a thread, so the caller stops waiting instead. The standard executor joins
its threads at exit, where one hung call would keep the process alive; these are daemons.
"""

import contextvars
import os
import threading
from collections import deque
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from agentkit.runtime.cancelling import patience
from agentkit.runtime.deadline import Deadline

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")


class Job(Generic[T]):
    """A call for another thread, in its maker's context. A `Future` would cost several times a quick tool.

    It is handed to `tell` when it ends. Once it is not `wanted`, it does not start.
    """

    __slots__ = ("_context", "_error", "_function", "_tell", "_value", "done", "wanted")
    _value: T

    def __init__(self, function: Callable[[], T], tell: Callable[["Job[T]"], object]) -> None:
        self._function, self._tell, self._context = function, tell, contextvars.copy_context()
        self._error: BaseException | None = None
        self.done, self.wanted = False, True

    def run(self) -> None:
        """Make the call."""
        if self.wanted:
            try:
                self._value = self._context.run(self._function)
            except BaseException as error:
                self._error = error
            self.done = True
            self._tell(self)

    def result(self) -> T:
        """Return what the call returned, or raise what it raised."""
        if self._error is not None:
            raise self._error
        return self._value


class DaemonPool:
    """At most `size` daemon threads, started as they are needed, and one more for each call in `lost`."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)  # Threads do not survive a fork.

    def _reset(self) -> None:
        self._jobs: SimpleQueue[Job[Any]] = SimpleQueue()
        self._idle: deque[None] = deque()  # A semaphore that needs no lock.
        self._lock, self._threads, self._queued = threading.Lock(), 0, 0
        self.lost: set[object] = set()

    def start(self, function: Callable[[], T], tell: Callable[[Job[T]], object]) -> Job[T]:
        """Start `function`. `tell` must not block or raise."""
        self._jobs.put(job := Job(function, tell))
        try:
            self._idle.pop()
        except IndexError:
            with self._lock:
                has_room = self._threads < self._size + len(self.lost)
                self._threads += has_room
                self._queued += not has_room
            if has_room:
                threading.Thread(target=self._work, name="agentkit", daemon=True).start()
        return job

    def submit(self, function: Callable[[], T]) -> "Future[T]":
        """Start `function`, and give its future."""
        from concurrent.futures import Future

        future: Future[T] = Future()

        def settle() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function())
                except BaseException as error:
                    future.set_exception(error)

        self.start(settle, lambda _: None)
        return future

    def within(self, deadline: Deadline, function: Callable[[], T]) -> T:
        """Return `function()`, or raise DeadlineError on time. With no deadline it runs inline."""
        return function() if patience(deadline) is None else self.apart(deadline, function)

    def apart(self, deadline: Deadline, function: Callable[[], T]) -> T:
        """The same, but always on another thread."""
        deadline.check()
        ended: SimpleQueue[Job[T]] = SimpleQueue()
        job = self.start(function, ended.put)
        try:
            return take(ended, deadline).result()
        finally:
            job.wanted = False

    def _work(self) -> None:
        while True:
            self._jobs.get().run()
            if not (self._queued and self._take_queued()):
                self._idle.append(None)

    def _take_queued(self) -> bool:
        """A thread that goes on to a job for which none was free is not idle."""
        with self._lock:
            waits = self._queued > 0
            self._queued -= waits
        return waits


def take(queue: SimpleQueue[T], deadline: Deadline) -> T:
    """Give a queue's next item, or raise DeadlineError on time."""
    while True:
        try:
            return queue.get(timeout=patience(deadline))
        except Empty:
            pass
        deadline.check()

"""A cache that threads share, in which concurrent misses compute once."""

import os
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from queue import SimpleQueue
from time import monotonic
from typing import Any, Generic, TypeVar

from agentkit.runtime import meters
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.lruk import LRUKCache
from agentkit.runtime.threads import take

V = TypeVar("V")
NOTHING: Any = object()

_HUNG = 30.0  # Seconds after which a computation gets no more waiters, so that a hung one cannot own its key.


class Flight(Future[V]):
    """One computation of a key. Its result is the value, or NOTHING if there is none to share."""

    def __init__(self, era: int) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()  # A waiter that gives up must not cancel it for the rest.
        self.era, self.began, self.process, self.thread = era, monotonic(), os.getpid(), threading.get_ident()

    def wait(self, deadline: Deadline) -> V:
        """Give the result, or raise DeadlineError on time."""
        ended: SimpleQueue[Future[V]] = SimpleQueue()
        self.add_done_callback(ended.put)
        return take(ended, deadline).result()


class Memo(Generic[V]):
    """An `LRUKCache` behind a lock. Hits and misses are counted under `name`.

    Values are shared, not copied. One that is larger than the whole cache is not kept.
    """

    def __init__(self, name: str, maxsize: float, getsizeof: Callable[[V], float] | None = None) -> None:
        self.name = name
        self._cache: LRUKCache[Hashable, V] = LRUKCache(maxsize, getsizeof=getsizeof)
        self._lock = threading.RLock()  # The garbage collector may land an abandoned flight at any time.
        self._flights: dict[Hashable, Flight[V]] = {}
        self._era = 0

    def __len__(self) -> int:
        return len(self._cache)

    def peek(self, key: Hashable) -> V | None:
        """Give the value, or None. This counts as a use."""
        with self._lock:
            value = self._cache.get(key)
        meters.count("cache", self.name, "miss" if value is None else "hit")
        return value

    def put(self, key: Hashable, value: V) -> None:
        """Keep a value."""
        with self._lock:
            try:
                self._cache[key] = value
            except ValueError:  # Too large. What it replaces must not be served instead.
                self._cache.pop(key, None)

    def clear(self) -> None:
        """Forget everything, including what is being computed now."""
        with self._lock:
            self._cache.clear()
            self._flights.clear()
            self._era += 1

    def get(
        self,
        key: Hashable,
        compute: Callable[[], V],
        deadline: Deadline,
        keep: Callable[[V], bool] | None = None,
    ) -> V:
        """Give the value, computing it here unless another thread already is.

        `deadline` limits only the wait for that other thread. If it fails, or `keep` refuses its value,
        those who waited all compute for themselves.
        """
        value, flight, leads = self.claim(key)
        if flight and not leads:
            value = flight.wait(deadline)
        meters.count("cache", self.name, "miss" if value is NOTHING else "hit")
        if flight is None or value is not NOTHING:
            return value
        kept = NOTHING
        try:
            value = compute()
            if keep is None or keep(value):
                kept = value
            return value
        finally:
            self.land(key, flight, leads, kept)

    def claim(
        self, key: Hashable, usable: Callable[[V], bool] | None = None
    ) -> tuple[V, Flight[V] | None, bool]:
        """Give what is held, or NOTHING; unless that is usable, a flight; and whether the caller leads it."""
        with self._lock:
            value: V = self._cache.get(key, NOTHING)
            if value is not NOTHING and (usable is None or usable(value)):
                return value, None, False
            flight = self._flights.get(key)
            if flight and flight.process == os.getpid() and monotonic() - flight.began < _HUNG:
                return value, flight, False
            flight = self._flights[key] = Flight(self._era)
            return value, flight, True

    def land(self, key: Hashable, flight: Flight[V], leads: bool, value: V) -> None:
        """Hand in a computed value, or NOTHING. A leader must, whatever happens."""
        try:
            with self._lock:
                if leads and self._flights.get(key) is flight:
                    del self._flights[key]
                if value is not NOTHING and flight.era == self._era:
                    self.put(key, value)
        finally:
            if leads:
                flight.set_result(value)

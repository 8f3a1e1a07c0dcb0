"""A cache that threads share, in which concurrent misses compute once."""

import threading
from collections.abc import Callable, Hashable
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from agentkit.runtime import meters
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.lruk import LRUKCache
from agentkit.runtime.threads import take

V = TypeVar("V")
_NOTHING: Any = object()


class Memo(Generic[V]):
    """An `LRUKCache` behind a lock. Hits and misses are counted under `name`.

    Values are shared, not copied. One that is larger than the whole cache is not kept.
    """

    def __init__(self, name: str, maxsize: float, getsizeof: Callable[[V], float] | None = None) -> None:
        self.name = name
        self._cache: LRUKCache[Hashable, V] = LRUKCache(maxsize, getsizeof=getsizeof)
        self._lock = threading.Lock()
        self._flights: dict[Hashable, list[Callable[[Any], object]]] = {}  # Whom to tell, for each key.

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
            self._store(key, value)

    def clear(self) -> None:
        """Forget everything, including what is being computed now."""
        with self._lock:
            self._cache.clear()
            self._flights.clear()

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
        told: SimpleQueue[V] | None = None
        flight = None
        with self._lock:
            value: V = self._cache.get(key, _NOTHING)
            if value is _NOTHING:
                if key in self._flights:
                    told = SimpleQueue()
                    self._flights[key].append(told.put)
                else:
                    flight = self._flights[key] = []
        if told is not None:
            value = take(told, deadline)
        meters.count("cache", self.name, "miss" if value is _NOTHING else "hit")
        if value is not _NOTHING:
            return value
        kept = _NOTHING
        try:
            value = compute()
            if keep is None or keep(value):
                kept = value
            return value
        finally:
            if flight is not None:
                for tell in self._land(key, flight, kept):
                    tell(kept)

    def _land(self, key: Hashable, flight: list[Any], value: V) -> list[Any]:
        with self._lock:
            if self._flights.get(key) is flight:
                del self._flights[key]
                if value is not _NOTHING:
                    self._store(key, value)
        return flight

    def _store(self, key: Hashable, value: V) -> None:
        try:
            self._cache[key] = value
        except ValueError:  # Too large. What it replaces must not be served instead.
            self._cache.pop(key, None)

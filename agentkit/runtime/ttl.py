"""Caching what has no version, such as a tool's output, for a time that follows how often it changes."""

import json
import math
import operator
import re
import threading
from collections.abc import Callable, Generator, Hashable
from copy import deepcopy
from time import monotonic
from typing import Any, Generic, NamedTuple, TypeVar

from agentkit.runtime import meters
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.guards import seconds
from agentkit.runtime.memo import NOTHING, Flight, Memo
from agentkit.runtime.work import Work

V = TypeVar("V")

STRETCH = 3.2  # From an entry's first lifetime to its longest.
_GROWTH = 1.5  # For each refresh that finds no change, so that three reach the longest.
_SIZE = 16_000_000  # About the bytes of each cache: some thousands of typical outputs.
_OVERHEAD = 1000  # About the bytes of an entry's key and records.
_SAME_TEXT = 0.98  # One word in 50 may differ, as the clock on a page does.
_SAME_VECTOR = 0.995  # What batching alone does to an int8 encoder's vector.
_DIMENSIONS = 64  # A shorter list of numbers is data, not an embedding.
_COMPARED = 100_000  # Characters. Longer texts would take more than a few milliseconds, and must be equal.


class _Entry(NamedTuple):
    value: Any
    text: str
    fetched: float  # When the fetch began, since the source may have changed during it.
    life: float


class AdaptiveTTL(Generic[V]):
    """Serves no value that is more than `ttl` seconds old, and gives each caller a copy of its own.

    An entry first lives for `ttl / STRETCH`. Each refresh that finds it unchanged lengthens that, up to
    `ttl`, and a change puts it back.

    Args:
        text: Gives a value's content, by which it is measured and compared.
    """

    def __init__(
        self, name: str, ttl: float, text: Callable[[V], str], clock: Callable[[], float] = monotonic
    ) -> None:
        self.ttl, self._text, self._clock = seconds("ttl", ttl), text, clock
        self._memo: Memo[_Entry] = Memo(name, _SIZE, lambda entry: 2 * len(entry.text) + _OVERHEAD)

    def clear(self) -> None:
        """Forget everything, including what is being fetched now."""
        self._memo.clear()

    def get(
        self, key: Hashable, fetch: Generator[Work, None, V], deadline: Deadline, keep: Callable[[V], bool]
    ) -> Generator[Work, None, V]:
        """`Memo.get`, as work for a sync or an async driver."""
        old, flight, leads = self._memo.claim(key, self._is_fresh)
        found = NOTHING if flight else old
        if flight and not leads:
            yield (work := _waiting(flight, deadline))
            if (found := work.result()) is not NOTHING and self._clock() - found.fetched >= self.ttl:
                found = NOTHING
        meters.count("cache", self._memo.name, "miss" if found is NOTHING else "hit")
        if flight is None or found is not NOTHING:
            kept: V = deepcopy(found.value)
            return kept
        try:
            began = self._clock()
            if keep(value := (yield from fetch)):
                text, life = self._text(value), self.ttl / STRETCH
                if old is not NOTHING and alike(old.text, text):
                    life = min(self.ttl, old.life * _GROWTH)
                found = _Entry(deepcopy(value), text, began, life)
            return value
        finally:
            self._memo.land(key, flight, leads, found)

    def _is_fresh(self, entry: _Entry) -> bool:
        return self._clock() - entry.fetched < entry.life


def _waiting(flight: Flight[_Entry], deadline: Deadline) -> Work:
    import asyncio

    try:  # A blocking wait would stop the very event loop that the leader runs on.
        blocks = bool(asyncio.get_running_loop()) and flight.thread == threading.get_ident()
    except RuntimeError:
        blocks = False
    return Work(
        deadline, lambda: NOTHING if blocks else flight.wait(deadline), lambda: asyncio.wrap_future(flight)
    )


def alike(old: str, new: str) -> bool:
    """Say whether two texts are equal, or their cosine is near 1: as JSON vectors, or by their words."""
    if old == new or max(len(old), len(new)) > _COMPARED:
        return old == new
    if (a := _vector(old)) and (b := _vector(new)):
        product = sum(map(operator.mul, a, b))
        return len(a) == len(b) and bool(product > _SAME_VECTOR * math.hypot(*a) * math.hypot(*b))
    was, now = set(re.findall(r"\w+", old)), set(re.findall(r"\w+", new))  # Counts would weigh "the" most.
    return len(was & now) > _SAME_TEXT * math.sqrt(len(was) * len(now))


def _vector(text: str) -> list[float] | None:
    try:
        numbers = json.loads(text) if text.startswith("[") else ()
    except (ValueError, RecursionError):
        return None
    return list(numbers) if len(numbers) >= _DIMENSIONS and all(type(n) is float for n in numbers) else None

"""A cache that keeps what is asked for often, and is not flushed by what is asked for once."""

import heapq
import math
from collections import OrderedDict
from collections.abc import Callable
from copy import copy
from numbers import Real
from typing import Any, Self, TypeVar

from cachetools import Cache

from agentkit.errors import InputError

K = TypeVar("K")
V = TypeVar("V")

# All chosen on the tuning sizes of benchmarks/caches.py.
_WINDOW, _NARROWEST, _WIDEST = (
    0.25,
    0.02,
    0.95,
)  # The window's share of the entries: at first, and its limits.
_HISTORY = 4  # Evicted keys whose uses are remembered, for each entry.
_MARGIN = 0.03  # A miss is near if this much more room would have saved it.
_STEP = 8  # Entries by which a near miss moves the window's edge.


class LRUKCache(Cache[K, V]):
    """Evicts the entry whose `k`-th latest use is oldest (O'Neil, O'Neil and Weikum, 1993).

    Entries with fewer uses go first. Plain LRU-K drops a new entry before it can prove itself, so the
    newest are sheltered in an LRU window, and the uses of evicted keys are remembered by their hash. The
    window widens when a key that it lost comes straight back, and narrows when one of the others does.

    `maxsize` counts entries, or the units of `getsizeof`. Like all cachetools caches, it has no lock.
    """

    def __init__(self, maxsize: float, k: int = 3, getsizeof: Callable[[V], float] | None = None) -> None:
        if not (isinstance(maxsize, int | float | Real) and maxsize >= 0):
            raise InputError(f"maxsize must be a number, 0 or more, not {maxsize!r}.")
        if not (isinstance(k, int) and k >= 1):
            raise InputError(f"k must be a whole number, 1 or more, not {k!r}.")
        super().__init__(maxsize, getsizeof)
        self.k = k
        self._now, self._share = 0, _WINDOW
        self._uses: dict[K, tuple[int, ...]] = {}  # The latest first.
        self._window: OrderedDict[K, None] = OrderedDict()
        # Ranks only rise, so a hit leaves the heap alone, and an outdated rank is mended when it surfaces.
        self._heap: list[tuple[int, int, K]] = []
        self._history: OrderedDict[int, tuple[tuple[int, ...], bool, int]] = OrderedDict()
        self._evicted = [0, 0]  # From the heap, and on leaving the window.

    def __getitem__(self, key: K, read: Any = Cache.__getitem__) -> V:
        value: V = read(self, key)
        if (uses := self._uses.get(key)) is not None:  # A subclass's __missing__ may not have stored it.
            self._now += 1
            self._uses[key] = (self._now, *uses[: self.k - 1])
            if key in self._window:
                self._window.move_to_end(key)
        return value

    def __setitem__(self, key: K, value: V) -> None:
        past = () if key in self._uses else self._recall(key)
        super().__setitem__(key, value)
        if key not in self._uses:
            self._uses[key], self._window[key] = past, None
        LRUKCache.__getitem__(self, key)
        self._spill(max(1, self._share * self._capacity()))

    def __delitem__(self, key: K) -> None:
        super().__delitem__(key)
        del self._uses[key]
        self._window.pop(key, None)
        if len(self._heap) > 2 * len(self._uses):
            self._heap = sorted(self._rank(kept) for kept in self._uses if kept not in self._window)

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        vars(twin).update({n: copy(v) if isinstance(v, dict | list) else v for n, v in vars(self).items()})
        return twin

    def popitem(self) -> tuple[K, V]:
        """Remove and return the entry that is least worth keeping."""
        if not self._uses:
            raise KeyError("LRUKCache is empty")
        spilled = self._spill(max(0, self._share * self._capacity() - 1))  # Room for the entry to come.
        key = self._lowest()
        young = key in spilled or key in self._window
        self._evicted[young] += 1
        self._history[hash(key)] = self._uses[key], young, self._evicted[young]
        while len(self._history) > _HISTORY * len(self._uses):
            self._history.popitem(last=False)
        value = super().__getitem__(key)
        del self[key]
        return key, value

    def clear(self) -> None:
        """Forget every entry, and every past use."""
        super().clear()
        self._share = _WINDOW
        for part in self._uses, self._window, self._heap, self._history:
            part.clear()

    def _capacity(self) -> float:
        """How many entries of today's mean size would fit."""
        return len(self._uses) * self.maxsize / size if (size := self.currsize) else math.inf

    def _recall(self, key: K) -> tuple[int, ...]:
        uses, young, place = self._history.pop(hash(key), ((), False, 0))
        if uses and self._evicted[young] - place < _MARGIN * (capacity := self._capacity()):
            step = min(_MARGIN, _STEP / capacity)
            self._share = min(_WIDEST, max(_NARROWEST, self._share + (step if young else -step)))
        return uses

    def _spill(self, most: float) -> list[K]:
        spilled = []
        while len(self._window) > most:
            spilled.append(key := self._window.popitem(last=False)[0])
            heapq.heappush(self._heap, self._rank(key))
        return spilled

    def _rank(self, key: K) -> tuple[int, int, K]:
        uses = self._uses[key]
        return len(uses), uses[-1], key

    def _lowest(self) -> K:
        while self._heap:
            key = self._heap[0][2]
            if key not in self._uses or key in self._window:
                heapq.heappop(self._heap)
            elif (rank := self._rank(key)) == self._heap[0]:
                return heapq.heappop(self._heap)[2]
            else:
                heapq.heapreplace(self._heap, rank)
        return next(iter(self._window))

"""A cache that keeps what is asked for often, and is not flushed by what is asked for once."""

import heapq
from collections import OrderedDict
from collections.abc import Callable
from numbers import Real
from typing import Any, TypeVar

from cachetools import Cache

from agentkit.errors import InputError

K = TypeVar("K")
V = TypeVar("V")

_WINDOW = 0.25
_HISTORY = 4


class LRUKCache(Cache[K, V]):
    """Evicts the entry whose `k`-th latest use is oldest (O'Neil, O'Neil and Weikum, 1993)."""

    def __init__(self, maxsize: float, k: int = 3, getsizeof: Callable[[V], float] | None = None) -> None:
        if not (isinstance(maxsize, Real) and maxsize >= 0):
            raise InputError(f"maxsize must be a number, 0 or more, not {maxsize!r}.")
        if not (isinstance(k, int) and k >= 1):
            raise InputError(f"k must be a whole number, 1 or more, not {k!r}.")
        super().__init__(maxsize, getsizeof)
        self.k = k
        self._now = 0
        self._uses: dict[K, list[int]] = {}
        self._window: OrderedDict[K, None] = OrderedDict()
        self._heap: list[tuple[int, int, K]] = []
        self._history: OrderedDict[int, list[int]] = OrderedDict()

    def __getitem__(self, key: K, read: Any = Cache.__getitem__) -> V:
        value: V = read(self, key)
        if uses := self._uses.get(key):
            self._now += 1
            del uses[0]
            uses.append(self._now)
            if key in self._window:
                self._window.move_to_end(key)
        return value

    def __setitem__(self, key: K, value: V) -> None:
        super().__setitem__(key, value)
        if key not in self._uses:
            self._uses[key] = self._history.pop(hash(key), None) or [0] * self.k
            self._window[key] = None
        self[key]
        while len(self._window) > _WINDOW * len(self):
            older = self._window.popitem(last=False)[0]
            heapq.heappush(self._heap, self._rank(older))
        if len(self._heap) > 2 * len(self):
            self._heap = sorted(self._rank(key) for key in self if key not in self._window)

    def __delitem__(self, key: K) -> None:
        super().__delitem__(key)
        del self._uses[key]
        self._window.pop(key, None)

    def popitem(self) -> tuple[K, V]:
        """Remove and return the entry that is least worth keeping."""
        if not self:
            raise KeyError("LRUKCache is empty")
        key = self._victim()
        self._history[hash(key)] = self._uses[key]
        while len(self._history) > _HISTORY * len(self):
            self._history.popitem(last=False)
        value = super().__getitem__(key)
        del self[key]
        return key, value

    def clear(self) -> None:
        """Forget every entry, and every past use."""
        super().clear()
        for part in self._uses, self._window, self._heap, self._history:
            part.clear()

    def _rank(self, key: K) -> tuple[int, int, K]:
        uses = self._uses[key]
        return uses[0], uses[-1], key

    def _victim(self) -> K:
        while self._heap:
            _, last, key = self._heap[0]
            if key not in self._uses or key in self._window:
                heapq.heappop(self._heap)
            elif self._uses[key][-1] == last:
                return heapq.heappop(self._heap)[2]
            else:
                heapq.heapreplace(self._heap, self._rank(key))
        return next(iter(self._window))

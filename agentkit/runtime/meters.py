"""Counters and stage timers over all the requests of this process. They are always on.

A request only appends to a queue, which needs no lock. Whoever fills a batch folds it into the totals.
"""

import os
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from itertools import repeat
from math import dist, sqrt
from threading import Lock
from typing import NamedTuple

from agentkit.runtime.timers import table

BATCH = 32  # Folding this many runs of 15 stages holds one request up for under 0.2 ms.
MOST_SERIES = 256  # Of stages, and of each counter. Many times what the library itself names.
OTHER = "other"  # What the series past that limit are counted under.
# Upper bounds from 0.1 µs to nearly 3 hours, at most 5% apart. Round numbers are among them.
BOUNDS = [n / 10**power for power in range(9, -2, -1) for n in range(100, 1000, 5)]


class Stage(NamedTuple):
    """One stage over many requests, in seconds. Percentiles are within 2.5%; the rest is exact.

    `share` is its part of the total time of its outermost stage, such as "run" or "retrieve".
    """

    count: int  # type: ignore[assignment]
    mean: float
    deviation: float
    p50: float
    p95: float
    p99: float
    share: float


class Stages(dict[str, Stage]):
    """A `Stage` for each name. Prints as a table, in milliseconds."""

    def __str__(self) -> str:
        cells = {
            name: f"{stage.count:>9}{''.join(f' {s * 1000:>10.3f}' for s in stage[1:6])} {stage.share:>6.0%}"
            for name, stage in self.items()
        }
        heads = "".join(f" {head:>10}" for head in ("mean ms", "deviation", "p50", "p95", "p99"))
        return table(f"{'count':>9}{heads} {'share':>6}", cells)


class _Spread:
    __slots__ = ("buckets", "count", "least", "most", "squares", "total")

    def __init__(self) -> None:
        self.count, self.total, self.squares, self.least, self.most = 0, 0.0, 0.0, float("inf"), 0.0
        self.buckets: Counter[int] = Counter()

    def add(self, values: list[float]) -> None:
        count, total = len(values), sum(values)
        # Chan's update, since a plain sum of squares cancels to nothing when the times are alike.
        gap = total / count - self.total / (self.count or 1)
        self.squares += dist(values, [total / count] * count) ** 2
        self.squares += gap * gap * count * self.count / (count + self.count)
        self.count += count
        self.total += total
        self.least, self.most = min(self.least, *values), max(self.most, *values)
        self.buckets.update(map(bisect_left, repeat(BOUNDS), values))

    def percentiles(self, *percents: int) -> Iterable[float]:
        buckets, seen, at = iter(sorted(self.buckets)), 0, 0
        for percent in percents:
            while seen * 100 < percent * self.count:
                seen += self.buckets[at := next(buckets)]
            middle = self.most if at == len(BOUNDS) else (BOUNDS[at - 1] + BOUNDS[at]) / 2 if at else 0.0
            yield min(max(middle, self.least), self.most)


_new_counts: deque[tuple[str, tuple[str, ...], float]] = deque()
_new_timings: deque[dict[str, float]] = deque()
_counts: defaultdict[str, dict[tuple[str, ...], float]] = defaultdict(dict)
_spreads: defaultdict[str, _Spread] = defaultdict(_Spread)
_folding = Lock()


def count(metric: str, *labels: str, amount: float = 1) -> None:
    """Add to a counter.

    The library keeps `("cache", name, "hit" | "miss")`, `("tier", tier)`, `("refusal", priority)`,
    `("tokens", model, "input" | "output" | "cached")`, `("run", stop_reason)` and `("breaker", name, state)`.
    """
    _new_counts.append((metric, labels, amount))
    if len(_new_counts) >= BATCH:
        _fold()


def record(timings: dict[str, float]) -> None:
    """Add one finished request's seconds by stage."""
    _new_timings.append(timings.copy())
    if len(_new_timings) >= BATCH:
        _fold()


def counts() -> dict[tuple[str, ...], float]:
    """Give each counter under its metric and labels, such as `("tier", "full")`."""
    _catch_up()
    with _folding:
        return {(metric, *labels): n for metric, series in _counts.items() for labels, n in series.items()}


def stages() -> Stages:
    """Give the count, mean, deviation, percentiles and share of each stage."""
    _catch_up()
    found = Stages()
    with _folding:
        for name, s in _spreads.items():
            p50, p95, p99 = s.percentiles(50, 95, 99)
            share = s.total / (_spreads.get(name.partition("/")[0], s).total or 1.0)
            found[name] = Stage(s.count, s.total / s.count, sqrt(s.squares / s.count), p50, p95, p99, share)
    return found


def histograms() -> dict[str, tuple[dict[int, int], float]]:
    """Give each stage's requests by the place of their upper bound in `BOUNDS`, and its total seconds."""
    _catch_up()
    with _folding:
        return {name: (dict(spread.buckets), spread.total) for name, spread in _spreads.items()}


def reset() -> None:
    """Start all timers and counters again from nothing."""
    with _folding:
        for held in (_new_counts, _new_timings, _counts, _spreads):
            held.clear()


def _start_afresh() -> None:
    """A forked process must not count its parent's requests again, or wait on a thread that it lacks."""
    global _folding
    _folding = Lock()
    reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


def _catch_up() -> None:
    for _ in range(max(len(_new_counts), len(_new_timings)) // BATCH + 1):
        _fold(wait=True)


def _fold(wait: bool = False) -> None:
    if not _folding.acquire(wait):  # A request never waits: the next one finds the batch still there.
        return
    try:
        for _ in range(min(BATCH, len(_new_counts))):
            metric, labels, amount = _new_counts.popleft()
            series = _counts[metric]
            if labels not in series and len(series) >= MOST_SERIES:
                labels = (OTHER,) * len(labels)
            series[labels] = series.get(labels, 0) + amount
        if wait or len(_new_timings) >= BATCH:
            columns: defaultdict[str, list[float]] = defaultdict(list)
            for _ in range(min(BATCH, len(_new_timings))):
                for name, seconds in _new_timings.popleft().items():
                    columns[name].append(seconds)
            for name, values in columns.items():
                _spreads[name if name in _spreads or len(_spreads) < MOST_SERIES else OTHER].add(values)
    finally:
        _folding.release()

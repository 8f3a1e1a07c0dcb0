"""Nested stage timers."""

from collections.abc import Collection, Mapping
from time import perf_counter


class Timings(dict[str, float]):
    """Seconds by stage. A nested stage is keyed `outer/inner`, and a repeated one adds up.

    Prints as a table. One request owns it: it is not shared between threads.

    Attributes:
        intervals: The name, start and end by `perf_counter` of each time that a stage ran, where known.
    """

    intervals: tuple[tuple[str, float, float], ...] = ()
    _prefix = ""

    def stage(self, name: str) -> "_Stage":
        """Time a `with` block, nested under the stage that is open."""
        return _Stage(self, name)

    def include(self, stages: Mapping[str, float], start: float | None = None) -> None:
        """Add stages that were timed elsewhere under the stage that is open. They all began at `start`."""
        for name, seconds in stages.items():
            name = self._prefix + name
            self[name] = self.get(name, 0.0) + seconds
            if start is not None:
                self.intervals += ((name, start, start + seconds),)

    def absorb(self, other: "Timings", outer: str) -> None:
        """Add another request's stages, whose stage `outer` is the one that is open here."""
        inside, prefix = outer + "/", self._prefix
        self.include({name.removeprefix(inside): s for name, s in other.items() if name != outer})
        ran = getattr(other, "intervals", ())  # A user's own Evidence may hold a plain dict.
        self.intervals += tuple([(prefix + n.removeprefix(inside), a, b) for n, a, b in ran if n != outer])

    def __str__(self) -> str:
        total = sum(seconds for name, seconds in self.items() if "/" not in name) or 1.0
        rows = {name: f"{seconds * 1000:>10.3f} {seconds / total:>6.0%}" for name, seconds in self.items()}
        return table(f"{'ms':>10} {'share':>6}", rows)


def in_order(names: Collection[str]) -> list[str]:
    """Give the names of stages, each followed by those of the stages within it."""
    first_seen = {name: position for position, name in enumerate(names)}

    def place(name: str) -> list[int]:
        parts = name.split("/")
        return [first_seen.get("/".join(parts[: depth + 1]), -1) for depth in range(len(parts))]

    return sorted(names, key=place)


def table(head: str, rows: Mapping[str, str]) -> str:
    """Put each stage's name before its row, indented under its outer stage."""
    lines = [("  " * name.count("/") + name.rpartition("/")[2], rows[name]) for name in in_order(rows)]
    width = max(len(label) for label, _ in [("stage", head), *lines])
    return "\n".join(f"{label:<{width}} {row}" for label, row in [("stage", head), *lines])


class _Stage:
    __slots__ = ("_key", "_outer", "_start", "_timings")

    def __init__(self, timings: Timings, name: str) -> None:
        self._timings = timings
        self._outer = timings._prefix
        self._key = self._outer + name

    def __enter__(self) -> None:
        self._timings.setdefault(self._key, 0.0)
        self._timings._prefix = self._key + "/"
        self._start = perf_counter()

    def __exit__(self, *_: object) -> None:
        timings, end = self._timings, perf_counter()
        timings[self._key] += end - self._start
        timings.intervals += ((self._key, self._start, end),)
        timings._prefix = self._outer

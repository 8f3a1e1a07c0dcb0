"""Nested stage timers."""

from collections.abc import Mapping
from time import perf_counter


class Timings(dict[str, float]):
    """Seconds by stage. A nested stage is keyed `outer/inner`, and a repeated one adds up.

    Prints as a table. One request owns it: it is not shared between threads.
    """

    _prefix = ""

    def stage(self, name: str) -> "_Stage":
        """Time a `with` block, nested under the stage that is open."""
        return _Stage(self, name)

    def include(self, stages: Mapping[str, float]) -> None:
        """Add stages that were timed elsewhere under the stage that is open."""
        for name, seconds in stages.items():
            self[self._prefix + name] = self.get(self._prefix + name, 0.0) + seconds

    def __str__(self) -> str:
        total = sum(seconds for name, seconds in self.items() if "/" not in name) or 1.0
        first_seen = {name: position for position, name in enumerate(self)}

        def place(name: str) -> list[int]:
            parts = name.split("/")
            return [first_seen.get("/".join(parts[: depth + 1]), -1) for depth in range(len(parts))]

        labels = {name: "  " * name.count("/") + name.rpartition("/")[2] for name in sorted(self, key=place)}
        width = max(map(len, ["stage", *labels.values()]))
        rows = (
            f"{label:<{width}} {self[name] * 1000:>10.3f} {self[name] / total:>6.0%}"
            for name, label in labels.items()
        )
        return "\n".join([f"{'stage':<{width}} {'ms':>10} {'share':>6}", *rows])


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
        self._timings[self._key] += perf_counter() - self._start
        self._timings._prefix = self._outer

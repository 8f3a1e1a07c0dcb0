"""Stages as bars on one time axis."""

from collections import defaultdict

from agentkit.report.markup import Markup, tag
from agentkit.runtime.timers import Timings, in_order


def waterfall(timings: Timings) -> Markup:
    """Give a row for each stage, with a bar for each time that it ran."""
    bars = _bars(timings)
    origin = min(start for row in bars.values() for start, _ in row)
    length = max(end for row in bars.values() for _, end in row) - origin or 1.0
    rows = []
    for name, row in bars.items():
        depth, times = name.count("/"), tag("span quiet", f" ×{len(row)}") if len(row) > 1 else None
        label = tag(
            "th",
            tag("div name", name.rpartition("/")[2], times),
            scope="row",
            style=f"padding-left:{depth}em",
        )
        places = (f"left:{(a - origin) / length:.2%};width:{(b - a) / length:.2%}" for a, b in row)
        kind = "i outer" if any(other.startswith(name + "/") for other in bars) else "i"
        track = tag("div track", (tag(kind, style=place) for place in places))
        rows.append(tag("tr", label, tag("td number", duration(timings[name])), tag("td", track)))
    return tag("table stages", rows)


def duration(seconds: float) -> str:
    """Give a time to about three digits."""
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{0 if seconds >= 0.1 else 1 if seconds >= 0.01 else 2}f} ms"


def _bars(timings: Timings) -> dict[str, list[tuple[float, float]]]:
    """A stage whose start is unknown, or is that of an earlier request, is drawn from its outer stage's."""
    known: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    for name, start, end in timings.intervals:
        known[name].append((start, end))
    bars: dict[str, list[tuple[float, float]]] = {}
    origin = min((start for name, start, _ in timings.intervals if "/" not in name), default=0.0)
    for name in in_order(timings):
        outer = name.rpartition("/")[0]
        first = bars[outer][0][0] if outer in bars else origin
        bars[name] = [bar for bar in known[name] if bar[0] >= first] or [(first, first + timings[name])]
    return bars

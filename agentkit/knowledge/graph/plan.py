"""What to compute on the graph, in terms of ids. `Query` and the question reader both come down to this."""

import re
from collections.abc import Callable, Mapping
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

Hops = tuple[int, ...]
"""Hops that count as one: relations of the same name, or both directions of one."""

_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,2}(,\d{3})+|[1-9]\d*)(\.\d+)?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(slots=True)
class Test:
    """Keeps the nodes that have an accepted neighbour along `hops`; with no hops, that are accepted.

    `accept` is a set of nodes, a function of a neighbour's value, or None for any. If `counted`, the
    function is given the number of neighbours.
    """

    __test__ = False
    hops: Hops
    accept: AbstractSet[int] | Callable[[Any], bool] | None = None
    negated: bool = False
    counted: bool = False


@dataclass(slots=True)
class Order:
    """Sorts nodes by a neighbour's value, their number of neighbours or, with no hops, their own value.

    Nodes without a value come last, and are dropped by a `limit`. With `ties`, a limit splits no tie.
    """

    hops: Hops
    descending: bool = False
    limit: int | None = None
    counted: bool = False
    ties: bool = False


@dataclass(slots=True)
class Stage:
    """One hop, then what narrows its ends. A stage with no hops narrows the nodes that are already held."""

    hops: Hops = ()
    tests: list[Test] = field(default_factory=list)
    order: Order | None = None
    edge: Callable[[Mapping[str, Any]], bool] | None = None  # Given an edge's properties.
    onward: bool = False  # Whether to leave out the nodes that the previous hop came from.


def typed(value: Any) -> Any:
    """Read text that spells a number or an ISO date as one, since triple files leave values as text."""
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, str):
        if len(value) < 100 and _NUMBER.fullmatch(value):
            return (float if "." in value else int)(value.replace(",", ""))
        if _DATE.match(value):
            try:
                return date.fromisoformat(value) if len(value) == 10 else datetime.fromisoformat(value)
            except ValueError:
                return value
    return value


def sort_key(value: Any) -> tuple[int, Any]:
    """Give a key under which any values can be sorted: numbers, then moments, then text."""
    value = typed(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return 0, value
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
        return 1, moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return 2, str(value).casefold()


def compare(value: Any, other: Any) -> int | None:
    """Give the sign of `value - other`, or None if they are of unlike kinds.

    A moment is compared with a year by its year, and with a date by its date.
    """
    value, other = typed(value), typed(other)
    if isinstance(value, date) and type(other) is int:
        value = value.year
    elif isinstance(value, datetime) and type(other) is date:
        value = value.date()
    left, right = sort_key(value), sort_key(other)
    return (left > right) - (left < right) if left[0] == right[0] else None


SIGNS = {"=": (0,), "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}
"""The results of `compare` that each operator accepts."""

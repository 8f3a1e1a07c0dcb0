"""Nested records as flat rows of several tables."""

import hashlib
import json
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from agentkit.knowledge.formats.input import MAX_CELL, MAX_DEPTH
from agentkit.knowledge.formats.tables import cells, labels
from agentkit.knowledge.formats.tables.sheet import Place

_IDENTIFYING = frozenset(["id", "_id", "name", "title"])


class Nested(NamedTuple):
    """A cell that stands for an earlier row of another table."""

    table: str
    number: int


class Flat(NamedTuple):
    """A row. `table` is empty for the outermost one, and a cell is a value, a `Nested` or a list of them."""

    table: str
    line: int
    cells: dict[str, Any]


def is_entity(record: Mapping[Any, Any]) -> bool:
    """Say whether an object is a thing of its own, and not a group of its parent's fields."""
    return any(
        str(key).lower() in _IDENTIFYING and isinstance(value, str | int) for key, value in record.items()
    )


def flatten(records: Iterable[tuple[int, Any]], place: Place) -> Iterator[Flat]:
    """Give each record as a row, after the rows of the objects inside it."""
    walk = _Walk(place)
    for line, record in records:
        if record is not None:
            row = yield from walk.fields(record if isinstance(record, Mapping) else {"name": record}, line, 1)
            yield Flat("", line, row)


class _Walk:
    def __init__(self, place: Place) -> None:
        self._place = place
        self._sizes: Counter[str] = Counter()
        self._known: dict[bytes, Nested] = {}

    def fields(
        self, record: Mapping[Any, Any], line: int, depth: int
    ) -> Generator[Flat, None, dict[str, Any]]:
        if depth > MAX_DEPTH:
            raise self._place.error(f"is nested more than {MAX_DEPTH} levels deep.", line)
        pairs: list[tuple[str, Any]] = []
        for key, value in record.items():
            label = labels.relation_of(cells.clean(str(key)) or "value")
            if isinstance(value, Mapping) and not is_entity(value):
                inner = yield from self.fields(value, line, depth + 1)
                pairs += [(f"{label}.{name}", cell) for name, cell in inner.items()]
            elif isinstance(value, Mapping):
                pairs.append((label, (yield from self._child(label, value, line, depth))))
            elif not isinstance(value, list | tuple | set):
                pairs.append((label, self._cell(value, line)))
            elif _is_sequence(value):
                pairs.append((label, self._cell(cells.as_json(list(value)), line)))
            else:
                items = []
                for item in value:
                    nested = isinstance(item, Mapping)
                    items.append(
                        (yield from self._child(label, item, line, depth))
                        if nested
                        else self._cell(item, line)
                    )
                pairs.append((label, [item for item in items if item is not None] or None))
        row = dict(pairs)
        if len(row) < len(pairs):
            row = dict(
                zip(labels.distinct(label for label, _ in pairs), (cell for _, cell in pairs), strict=True)
            )
        return row

    def _child(
        self, table: str, record: Mapping[Any, Any], line: int, depth: int
    ) -> Generator[Flat, None, Nested | None]:
        row = yield from self.fields(record, line, depth + 1)
        if all(cell is None for cell in row.values()):
            return None
        # An actor who is listed in two films is one actor. Two equal lines of an order are two lines.
        shared = (
            "id" in row
            or "_id" in row
            or (is_entity(record) and labels.type_of(table).split()[-1] not in ("item", "line"))
        )
        mark = hashlib.sha256(json.dumps([table, row], sort_keys=True, default=str).encode()).digest()
        if shared and mark in self._known:
            return self._known[mark]
        self._sizes[table] += 1
        nested = Nested(table, self._sizes[table])
        if shared:
            self._known[mark] = nested
        yield Flat(table, line, row)
        return nested

    def _cell(self, value: object, line: int) -> object:
        if isinstance(value, str) and len(value) > MAX_CELL:
            raise self._place.error(
                f"a value has {len(value):,} characters; the limit is {MAX_CELL:,}.", line
            )
        return cells.clean(value)


def _is_sequence(items: Iterable[Any]) -> bool:
    """Say whether a list would lose its meaning as a set of facts: coordinates, a series, a matrix."""
    if any(isinstance(item, list | tuple | float) for item in items):
        return True
    numbers = [item for item in items if isinstance(item, int)]
    return len(set(numbers)) < len(numbers)

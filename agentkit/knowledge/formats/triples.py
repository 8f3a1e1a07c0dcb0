"""Rows that are triples: a subject, a relation and an object, and under a header any properties."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, Literal

from agentkit.knowledge.formats.options import Options
from agentkit.knowledge.formats.tables import cells, columns, labels
from agentkit.knowledge.formats.tables.cells import DATE, MISSING, NUMBER
from agentkit.knowledge.formats.tables.columns import Column
from agentkit.knowledge.formats.tables.sheet import Sheet, extent

_HEADERS = [
    re.compile(names)
    for names in (
        r"s|h|subj(ect)?|head( entity)?|source|src|from|start|entity( ?1)?|node ?1",
        r"p|r|pred(icate)?|rel(ation(ship)?)?( type)?|edge|property|attribute|verb|type|label",
        r"o|t|obj(ect)?|tail( entity)?|target|dst|to|end|entity ?2|node ?2|value",
    )
]
_VAGUE = re.compile(r"type|label|property|attribute|[a-z]")  # Ordinary tables have such columns too.
_IDENTIFIER = re.compile(r"[^\s@]*([^\W\d][_:/]|[_:/][^\W\d]|[a-z][A-Z])[^\s@]*")
_REMEMBERED = 4096  # Converted values. Years and the like repeat.
_COLUMN_WORDS = labels.ID_WORDS | {"name", "title"}
_MEASURES = frozenset(["year", "date", "age", "count", "number", "price", "size", "rating", "score"])


def positions(header: Sequence[object], options: Options) -> list[int] | None:
    """Give the columns that a header names as subject, relation and object, if it does."""
    names = [" ".join(labels.words(str(cell or ""))) for cell in header]
    found = [[at for at, name in enumerate(names) if pattern.fullmatch(name)] for pattern in _HEADERS]
    if options.triples is False or not all(found):
        return None
    chosen = [min(own, key=lambda at: bool(_VAGUE.fullmatch(names[at]))) for own in found]
    vague = _VAGUE.fullmatch(names[chosen[1]]) and sum(map(bool, names)) > 3
    edge_list = [names[at] for at in chosen[::2]] == ["source", "target"]
    return chosen if options.triples or edge_list or not vague else None


def holds_triples(sheet: Sheet) -> bool:
    """Say whether rows are triples, and not a table."""
    options, rows = sheet.place.options, [row for _, row in sheet.opening]
    if options.triples is not None:
        return options.triples
    if positions(rows[0], options):
        return True
    if (
        options.header
        or options.key
        or options.name
        or options.type
        or extent(rows[0]) != 3
        or None in rows[0][:3]
    ):
        return False
    threes = [list(map(cells.spelling, row[:3])) for row in rows if extent(row) == 3]
    return looks_like(threes, "triples" if sheet.place.given.suffix in (".tsv", ".psv", ".txt") else "table")


def looks_like(rows: list[list[str]], usual: Literal["prose", "table", "triples"]) -> bool:
    """Say whether the first of some rows of three is a triple. A header is unlike the rows below it.

    `usual` is what such a file tends to hold, which sets how much proof is needed.
    """
    first, rest = rows[0], [row for row in rows[1:] if row != rows[0]]
    relations = [row[1] for row in rows]
    if any(cells.read(name).kind in (NUMBER, DATE) or len(name.split()) > 6 for name in relations):
        return False
    identifiers = 2 * sum(bool(_IDENTIFIER.fullmatch(name)) for name in relations) > len(relations)
    recurs = any(row[1] == first[1] for row in rest)
    if positions(first, Options()) or (recurs and 2 * len(set(relations)) <= len(relations)):
        return True
    if usual == "prose":
        return identifiers
    if recurs:
        return True
    if not _COLUMN_WORDS.isdisjoint(labels.words(first[0])[-1:] + labels.words(first[2])[-1:]):
        return False
    if usual == "triples" and all(cell.islower() for row in rows for cell in row):
        return True
    known = any(first[0] in row[::2] or first[2] in row[::2] for row in rest)
    # Names have capitals or digits and relations do not, where a header is written in one style.
    mixed = all(name[:1].islower() for name in relations) and not (first[0].islower() and first[2].islower())
    return known or mixed or (identifiers and bool(_IDENTIFIER.fullmatch(first[1])))


def read(sheet: Sheet, headed: bool = False) -> Iterator[tuple[Any, ...]]:
    """Give each row's triple."""
    place, header = sheet.place, sheet.opening[0][1]
    named = positions(header, place.options)
    headed = (bool(named) or headed or bool(place.options.header)) and place.options.header != 0
    at = named or [0, 1, 2]
    extras = {
        n: labels.relation_of(str(name))
        for n, name in enumerate(header)
        if headed and name is not None and n not in at
    }
    extras = dict(zip(extras, labels.distinct(extras.values()), strict=True))
    width = max(3, extent(header)) if headed else 3

    def rest(row: list[Any]) -> dict[str, Any]:
        return {label: cells.clean(row[n]) for n, label in extras.items() if n < len(row)}

    typed = _typed(sheet, at, headed)
    convert = lru_cache(_REMEMBERED, typed=True)(lambda name, cell: typed[name].convert(cells.clean(cell)))
    others = (
        columns.survey(place, ((line, rest(row)) for line, row in islice(sheet.rows(), 1, None)))
        if extras
        else {}
    )
    listed = f"; typed: {', '.join(sorted(typed)):.200}" if typed else ""
    remarks = [f"; {remark}" for column in typed.values() if (remark := column.remark(place.unit))]
    place.note(f"read as triples{listed}{''.join(remarks[:5])}.")
    first, second, third = at
    for line, row in islice(sheet.rows(), headed, None):
        try:
            subject, relation, target = row[first].strip(), row[second].strip(), row[third].strip()
            plain = (text := subject + relation + target).isascii() and "\0" not in text
        except (IndexError, AttributeError):
            plain = False
        if not plain:  # The general way is three times slower.
            subject, relation, target = (_name(row[n]) if n < len(row) else "" for n in at)
        if not (subject and relation and target) or (
            len(row) > width and extent(list(map(cells.clean, row))) > width
        ):
            shown = [cell for cell in row if cells.clean(cell) is not None]
            fix = "Quote cells that hold the separator." if len(shown) > width else "Fill it in or remove it."
            raise place.error(
                f"expected a subject, a relation and an object, not {shown!r:.120}. {fix}", line
            )
        if relation in typed:
            target = convert(relation, row[third])
        yield (
            (subject, relation, target, columns.properties(rest(row), others))
            if extras
            else (subject, relation, target)
        )


def _name(cell: object) -> Any:
    return "" if (found := cells.clean(cell)) is None else cells.spelling(found)


def _typed(sheet: Sheet, at: list[int], headed: bool) -> dict[str, Column]:
    """Find the relations whose objects are all numbers or all dates, and are not names of entities."""
    place, (first, second, third), last = sheet.place, at, max(at)
    found: dict[str, Column] = {}
    objects: dict[str, set[str]] = {}
    named: set[str] = set()  # Subjects that look like numbers or dates.
    untyped: set[object] = set()
    for line, row in islice(sheet.rows(), headed, None):
        if len(row) <= last:
            continue
        if str(row[first])[:1].isdigit():
            named.add(_name(row[first]))
        if str(row[second]) in untyped or (cell := cells.clean(row[third])) is None:
            continue
        relation = _name(row[second])
        known = objects.setdefault(relation, set())
        if (text := cells.spelling(cell)) in known:
            continue
        known.add(text)
        column = found.get(relation) or found.setdefault(relation, Column(relation))
        column.see(cell, line)
        if isinstance(cell, str) and cells.read(cell).kind not in (NUMBER, DATE, MISSING):
            untyped.add(str(row[second]))
    typed = {}
    for relation, column in found.items():
        shared = len(objects[relation] & named)
        # A year of release is no film, though a few films are named after years.
        chance = 2 * shared <= len(objects[relation]) and not _MEASURES.isdisjoint(column.words)
        column.decide(
            as_text=bool(
                (shared and not chance) or labels.find(relation, place.options.text) or any(column.units)
            )
        )
        if column.kind != cells.TEXT and column.strays == column.kinds[MISSING]:
            typed[relation] = column
    numbered = [
        row for _, row in sheet.opening[headed:] if len(row) > first and cells.spelling(row[first]).isdigit()
    ]
    if len(numbered) == len(sheet.opening[headed:]):  # Entities are numbered, so a number may be one.
        typed = {
            name: column for name, column in typed.items() if not column.whole or _MEASURES & {*column.words}
        }
    for column in typed.values():
        column.settle(typed.values(), place)
    return typed

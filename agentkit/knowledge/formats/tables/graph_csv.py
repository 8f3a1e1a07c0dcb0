"""Node and edge files with Gremlin's headers (`~id`, `~from`) or Neo4j's (`:ID`, `:START_ID`).

An edge file's ends get ids of their own here. `links` moves them to the nodes of the right file.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from agentkit.knowledge.formats.property_graph import PARALLEL, UNNAMED_RELATION
from agentkit.knowledge.formats.tables import cells, columns, labels
from agentkit.knowledge.formats.tables.entities import Table
from agentkit.knowledge.formats.tables.sheet import Sheet
from agentkit.knowledge.records import Entity

_ID, _LABEL, _START, _END, _TYPE, _IGNORE = ROLES = ("id", "label", "start_id", "end_id", "type", "ignore")
_GREMLIN = {"~id": _ID, "~label": _LABEL, "~from": _START, "~to": _END}
_HEADER = re.compile(r"(.*?):(\w+)(?:\((.*?)\))?(\[\])?(?:\{.*\})?")
_FILING = frozenset(
    ["node", "nodes", "vertex", "vertices", "edge", "edges", "relationship", "relationships", "rels"]
)


def _boolean(text: str) -> bool:
    return ("false", "true").index(text.lower()) == 1


_PARSERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(["byte", "short", "int", "integer", "long"], int),
    **dict.fromkeys(["float", "double"], float),
    **dict.fromkeys(["bool", "boolean"], _boolean),
}
_TEXTS = ("string", "char", "point", "duration")
_DECLARED = frozenset([*ROLES, *_PARSERS, *_TEXTS, "date", "datetime", "localdatetime", "time", "localtime"])


class _Field(NamedTuple):
    name: str
    kind: str = ""  # A role, or a declared type.
    space: str = ""  # Ids are unique only within one.
    many: bool = False


def is_graph(sheet: Sheet) -> bool:
    """Say whether a header is in either style."""
    kinds = {field.kind for field in _fields(sheet)}
    return sheet.delimited and not kinds.isdisjoint([_ID, _START, _END])


def read(sheet: Sheet) -> Iterator[object]:
    """Give the nodes or the edges."""
    fields = _fields(sheet)
    is_edges = any(field.kind in (_START, _END) for field in fields)
    return _edges(sheet, fields) if is_edges else _nodes(sheet, fields)


def _fields(sheet: Sheet) -> list[_Field]:
    found = []
    for at, cell in enumerate(sheet.opening[0][1], 1):
        text = f"column {at}" if cell is None else str(cell)
        parts = _HEADER.fullmatch(text)
        if text.lower() in _GREMLIN:
            found.append(_Field("", _GREMLIN[text.lower()]))
        elif parts and parts[2].lower() in _DECLARED:
            found.append(_Field(parts[1].strip(), parts[2].lower(), parts[3] or "", bool(parts[4])))
        else:
            found.append(_Field(text))
    return found


def _rows(
    sheet: Sheet, fields: list[_Field], required: list[str]
) -> Iterator[tuple[int, dict[str, list[str]], dict[str, Any]]]:
    """Give each line's cells: those that have a role, and the properties."""
    names = labels.distinct(field.name or f":{field.kind}" for field in fields)
    for line, row in sheet.body(len(fields)):
        own: dict[str, list[str]] = {}
        rest: dict[str, Any] = {}
        for name, field, cell in zip(names, fields, row, strict=False):
            if cell is None:
                continue
            text = cells.spelling(cell)
            if field.kind in ROLES:
                own.setdefault(field.kind, []).append(text)
                continue
            try:
                parts = [
                    _PARSERS.get(field.kind, str)(part) for part in (_split(text) if field.many else [text])
                ]
            except ValueError:
                raise sheet.place.error(
                    f"{text!r:.60} in {name!r} is not of the type {field.kind}.", line
                ) from None
            kept = [part for part in parts if part == part]
            rest[name] = kept if field.many else next(iter(kept), None)
        for role in required:
            if role not in own:
                raise sheet.place.error(f"the {role.replace('_', ' ')} is missing.", line)
        yield line, own, rest


def _split(text: str) -> list[str]:
    return [part.strip().replace("\\;", ";") for part in re.split(r"(?<!\\);", text) if part.strip()]


def _nodes(sheet: Sheet, fields: list[_Field]) -> Iterator[object]:
    identity = next(field for field in fields if field.kind == _ID)
    key, place = identity.name or labels.BARE_KEY, sheet.place
    stem = [word for word in labels.words(place.label) if word not in _FILING]
    table = Table(place, identity.space or labels.type_of(" ".join(stem) or "node"))
    for line, own, rest in _rows(sheet, fields, [_ID]):
        table.see({key: ":".join(own[_ID])} | rest, line)
    if not table.rows:
        return place.note("has no rows of data.")
    table.settle([key, *_declared_text(fields)], key)
    table.report("node")
    place.given.details["nodes"] = {
        "place": str(place),
        "prefix": table.prefix,
        "space": identity.space,
        "family": _family(sheet),
    }
    for number, (_, own, rest) in enumerate(_rows(sheet, fields, [_ID]), 1):
        row = {key: ":".join(own[_ID])} | rest
        types = [*(label for cell in own.get(_LABEL, ()) for label in _split(cell)), identity.space]
        distinct = {label.casefold(): label for label in reversed(types) if label}
        yield from table.state(table.entity(row, number, reversed(distinct.values())), row, {})


def _edges(sheet: Sheet, fields: list[_Field]) -> Iterator[object]:
    place, ends = sheet.place, [_START, _END]
    spaces = [next((field.space for field in fields if field.kind == end), "") for end in ends]
    prefixes = [
        place.given.namespace(f"{place.label} {space or 'node'}".replace(":", " ")) for space in spaces
    ]
    typed = columns.survey(
        place, ((line, rest) for line, _, rest in _rows(sheet, fields, ends)), _declared_text(fields)
    )
    default = place.options.type or _relation(place.label, *spaces)
    seen: Counter[int] = Counter()
    for _, own, rest in _rows(sheet, fields, ends):
        start, end = (f"{prefix}:{':'.join(own[role])}" for prefix, role in zip(prefixes, ends, strict=True))
        relation = (own.get(_TYPE) or own.get(_LABEL) or [default])[0]
        properties = columns.properties(rest, typed)
        seen[mark := hash((start, end, relation, repr(properties)))] += 1
        if seen[mark] > 1:
            properties[PARALLEL] = seen[mark]
        yield Entity("", start), relation, Entity("", end), properties
    place.given.details["edges"] = {
        "place": str(place),
        "prefixes": prefixes,
        "spaces": spaces,
        "family": _family(sheet),
    }
    named = "" if any(field.kind in (_TYPE, _LABEL) for field in fields) else f" named {default}"
    place.note(f"{seen.total():,} edges{named}.")


def _declared_text(fields: list[_Field]) -> list[str]:
    return [field.name for field in fields if field.kind in _TEXTS]


def _relation(file: str, start: str, end: str) -> str:
    """Take the relation from a name such as `person_knows_person`."""
    parts = [
        part for part in re.split(r"[-_. ]+", file) if part.lower() not in _FILING and not part.isdigit()
    ]
    if len(parts) > 2 and (parts[0].lower(), parts[-1].lower()) == (start.lower(), end.lower()):
        parts = parts[1:-1]
    return "_".join(parts) or UNNAMED_RELATION


def _family(sheet: Sheet) -> str:
    """Give what `routes-nodes` and `routes-edges` have in common."""
    return " ".join(word for word in labels.words(sheet.place.label) if word not in _FILING)

"""Facts as a CSV file that any tool reads as triples, and that is read back without loss."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from agentkit.knowledge import values
from agentkit.knowledge.formats.property_graph import nodes_of
from agentkit.knowledge.formats.tables.sheet import Sheet
from agentkit.knowledge.records import Entity, Fact, Value

HEADER = ["subject", "relation", "object", "subject_is", "relation_is", "object_is", "properties"]
"""An `_is` cell is empty for a name, `id:…` for an entity with an id, or else the kind of value."""

_ID = "id:"
_NUMBER = re.compile(r"-[\d.]+(e[-+]?\d+)?", re.IGNORECASE)
_RISKY = re.compile(r"['=+\-@＝＋－＠\s\x00]")  # What a spreadsheet may take for the start of a formula.


def write(facts: Sequence[Fact], entities: Iterable[Entity], path: Path) -> None:
    """Write a row for each fact, then a row with no relation for each entity's types and aliases."""
    # The mark at the start tells Excel that it is UTF-8, and the quotes that a semicolon is no separator.
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(HEADER)
        for fact in facts:
            texts, kinds = zip(*map(_cells, fact[:3]), strict=True)
            writer.writerow([*texts, *kinds, values.encode_properties(fact.properties)])
        for node in nodes_of(facts, entities).values():
            if isinstance(node, Entity):
                text, kind = _cells(node)
                labels = json.dumps({"types": node.types, "aliases": node.aliases}, ensure_ascii=False)
                writer.writerow([text, "", "", kind, "", "", labels])


def read(sheet: Sheet) -> Iterator[object]:
    """Undo `write`."""
    rows = sheet.rows()
    next(rows)
    for line, row in rows:
        try:
            *texts, subject_is, relation_is, object_is, properties = row
            kinds = subject_is, relation_is, object_is
            subject, relation, target = (_value(*pair) for pair in zip(texts, kinds, strict=True))
            held = dict(values.decode_properties(properties))
            if not relation and not target:
                yield Entity(str(subject), getattr(subject, "id", None), **held)
            else:  # An entity's own row gives its name, once.
                yield _bare(subject), relation, _bare(target), held
        except (ValueError, TypeError, ArithmeticError, KeyError, RecursionError) as error:
            raise sheet.place.error(f"does not fit the header of an export ({error}).", line) from error


def _cells(value: Value) -> tuple[str, str]:
    kind, text = values.encode(value)
    if _RISKY.match(text) and not (kind in ("int", "float", "decimal") and _NUMBER.fullmatch(text)):
        text = f"'{text}"
    if isinstance(value, Entity) and value.id is not None:
        return text, _ID + value.id
    return text, "" if kind == values.NAME else kind


def _value(text: str, kind: str) -> Value:
    text = text.removeprefix("'")
    if kind.startswith(_ID):
        return Entity(text, kind.removeprefix(_ID))
    return values.decode(kind or values.NAME, text)


def _bare(value: Value) -> Value:
    return Entity("", value.id) if isinstance(value, Entity) else value

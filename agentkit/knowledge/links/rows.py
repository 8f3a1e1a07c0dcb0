"""Reading an input's stored facts, and putting others in their place."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import PurePath
from typing import NamedTuple

from agentkit.knowledge.store import terms
from agentkit.knowledge.store.statements import Statement
from agentkit.knowledge.store.terms import Term
from agentkit.knowledge.store.writer import Origin, Writer


class Stored(NamedTuple):
    """One row of the store."""

    id: int
    subject: Term
    relation: Term
    object: Term
    properties: str
    expires: float


_SELECT = """
    SELECT f.id, s.kind, s.text, r.kind, r.text, o.kind, o.text, f.properties, f.expires FROM {}
    CROSS JOIN terms r ON r.id = f.relation CROSS JOIN terms o ON o.id = f.object WHERE f.origin = :origin
"""
_OF_ORIGIN = _SELECT.format("facts f CROSS JOIN terms s ON s.id = f.subject")
# Ids with one prefix lie together in the index of terms, and `;` is the character after `:`.
_OF_TABLE = _SELECT.format("terms s CROSS JOIN facts f ON f.subject = s.id") + (
    "AND s.kind = :kind AND s.text > :prefix || ':' AND s.text < :prefix || ';' AND f.relation = :relation"
    " ORDER BY s.text LIMIT :most"
)


def stated(write: Writer, origin: Origin) -> Iterable[Stored]:
    """Give an origin's facts between entities with ids."""
    sql = f"{_OF_ORIGIN} AND s.kind = :kind AND o.kind = :kind"
    return _read(write, sql, {"origin": origin.id, "kind": terms.ID})


def column(write: Writer, origin: Origin, prefix: str, relation: Term, most: int = -1) -> Iterable[Stored]:
    """Give an origin's facts of one relation about the entities whose ids have a prefix."""
    number = write.find([relation]).get(relation, 0)
    arguments = {"origin": origin.id, "kind": terms.ID, "prefix": prefix, "relation": number, "most": most}
    return _read(write, _OF_TABLE, arguments)


def replace(write: Writer, origin: Origin, old: Sequence[Stored], new: Sequence[Statement]) -> None:
    """Put statements in the place of rows. They lapse when those would have."""
    if old:
        before = write.size(origin.id)
        write.remove_rows(row.id for row in old)
        write.insert(origin, new, old[0].expires)
        origin.details["rows"] += (
            write.size(origin.id) - before
        )  # So that the file still counts as unchanged.


def nearness(one: Origin, other: Origin) -> tuple[bool, int]:
    """Say whether two inputs have one source label, and how many folders their paths share."""
    folders = [PurePath(origin.path).parent.parts for origin in (one, other)]
    return one.source == other.source, len([*takewhile(bool, map(str.__eq__, *folders))])


def _read(write: Writer, sql: str, arguments: dict[str, object]) -> Iterable[Stored]:
    return (
        Stored(row[0], row[1:3], row[3:5], row[5:7], *row[7:])
        for row in write.connection.execute(sql, arguments)
    )

"""Which passages have been read, and which facts each gave."""

import time
from collections.abc import Sequence
from importlib.resources import files

from agentkit.knowledge.records import Passage
from agentkit.knowledge.store.database import Connection
from agentkit.knowledge.store.statements import Statement
from agentkit.knowledge.store.terms import HAS_PASSAGE, passage_record
from agentkit.knowledge.store.writer import EXTRACTED, Writer

_PASSAGES = "facts JOIN origins ON origins.id = origin"
_LIVE = "(expires = 0 OR expires > ?)"


def create(connection: Connection) -> None:
    """Add the ledger's tables, if the store lacks them."""
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'extractions'").fetchone():
        # `executescript` would commit the transaction, so the statements run one by one.
        for statement in files(__package__).joinpath("ledger.sql").read_text(encoding="utf-8").split(";\n\n"):
            connection.execute(statement)


def pending(connection: Connection, scope: frozenset[str] | None) -> list[int]:
    """List the passages that are still to be read. Those that failed come last, so they hold up no others."""
    rows = connection.execute(
        f"SELECT facts.id, source FROM {_PASSAGES} LEFT JOIN extractions ON passage = facts.id"
        f" WHERE relation = ? AND {_LIVE} AND done IS NOT 1 ORDER BY attempts, facts.id",
        (HAS_PASSAGE, time.time()),
    )
    return [number for number, source in rows if scope is None or source in scope]


def passage(connection: Connection, number: int) -> Passage | None:
    """Give a passage, unless it has gone."""
    row = connection.execute(
        f"SELECT document.text, body.text, source, properties FROM {_PASSAGES}"
        " JOIN terms document ON document.id = subject JOIN terms body ON body.id = object"
        f" WHERE facts.id = ? AND {_LIVE}",
        (number, time.time()),
    ).fetchone()
    return passage_record(*row) if row else None


def record(write: Writer, number: int, facts: Sequence[Statement] | None) -> int:
    """Store a passage's facts, or None for a failure, and give the number stored."""
    connection = write.connection
    row = connection.execute(
        f"SELECT source, expires FROM {_PASSAGES} LEFT JOIN extractions ON passage = facts.id"
        " WHERE facts.id = ? AND done IS NOT 1",
        (number,),
    ).fetchone()
    if not row:
        return 0  # While the model was at work, it was removed, or read by another call.
    connection.execute(
        "INSERT INTO extractions VALUES (?1, ?2, 1)"
        " ON CONFLICT DO UPDATE SET done = ?2, attempts = attempts + 1",
        (number, facts is not None),
    )
    if not facts:
        return 0
    ids = write.derive(write.origin(row[0], EXTRACTED), facts, expires=row[1])
    connection.executemany("INSERT INTO extracted VALUES (?, ?)", ((number, fact) for fact in ids))
    return len(ids)

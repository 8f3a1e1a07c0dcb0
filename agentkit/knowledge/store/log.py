"""The change log, and reading everything that came after a point in it."""

from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agentkit.knowledge.store.database import Connection, get_meta

Array = NDArray[Any]


class Mark(NamedTuple):
    """A point in the log: a commit's number, and the highest ids at that commit."""

    version: int = 0
    terms: int = 0
    facts: int = 0
    removals: int = 0

    @property
    def work(self) -> int:
        """How many facts were ever added or removed, up to here."""
        return self.facts + self.removals


@dataclass(frozen=True, slots=True)
class Rows:
    """The terms and facts that were added after some mark and are still there, in order of id."""

    term_ids: Array
    kinds: list[str]
    texts: list[str]
    vector_ids: Array
    vectors: Array
    facts: Array  # Columns: id, origin, subject, relation, object.
    properties: list[tuple[int, str]]
    expiries: list[tuple[int, float]]
    factory: str | None = None  # The FAISS factory string that the user chose for these vectors.


def latest(connection: Connection) -> Mark:
    """Give the mark of the last commit."""
    return Mark(*connection.execute("SELECT * FROM changes ORDER BY version DESC LIMIT 1").fetchone())


def append(connection: Connection) -> Mark:
    """Log the write in progress."""
    highest = dict(connection.execute("SELECT name, seq FROM sqlite_sequence"))
    ids = [highest.get(table, 0) for table in Mark._fields[1:]]
    connection.execute("INSERT INTO changes (terms, facts, removals) VALUES (?, ?, ?)", ids)
    return latest(connection)


def prune(connection: Connection, mark: Mark) -> None:
    """Forget the log up to a mark that a published generation covers."""
    connection.execute("DELETE FROM changes WHERE version < ?", (mark.version,))
    connection.execute("DELETE FROM removals WHERE id <= ?", (mark.removals,))


def removed_since(connection: Connection, mark: Mark) -> Array:
    """Give the id, subject and object of each fact removed after `mark`."""
    return _integers(connection, "SELECT fact, subject, object FROM removals WHERE id > ?", mark.removals, 3)


def added_since(connection: Connection, mark: Mark) -> Rows:
    """Read what was added after `mark`, leaving out terms that no fact uses any more."""
    recent = "FROM facts NOT INDEXED WHERE id > ?"
    facts = _integers(
        connection, f"SELECT id, origin, subject, relation, object {recent} ORDER BY id", mark.facts, 5
    )
    used = np.zeros(max(int(facts[:, 2:].max(initial=0)), latest(connection).terms) + 1, bool)
    used[facts[:, 2:]] = True
    ids, kinds, texts = [], [], []
    shared: dict[str, str] = {}
    for term, kind, text in connection.execute("SELECT * FROM terms WHERE id > ? ORDER BY id", (mark.terms,)):
        if used[term] or kind.startswith(("relation", "builtin")):  # Those stay in the store for good.
            ids.append(term)
            kinds.append(shared.setdefault(kind, kind))
            texts.append(text)
    vector_ids, packed = [], bytearray()
    for term, vector in connection.execute(
        "SELECT * FROM vectors WHERE term > ? ORDER BY term", (mark.terms,)
    ):
        if used[term]:
            vector_ids.append(term)
            packed += vector
    return Rows(
        np.array(ids, np.int64),
        kinds,
        texts,
        np.array(vector_ids, np.int64),
        np.frombuffer(packed, "<f2").reshape(len(vector_ids), -1 if vector_ids else 0),
        facts,
        connection.execute(
            f"SELECT id, properties {recent} AND properties != '' ORDER BY id", (mark.facts,)
        ).fetchall(),
        connection.execute(
            f"SELECT id, expires {recent} AND expires > 0 ORDER BY id", (mark.facts,)
        ).fetchall(),
        get_meta(connection, "index"),
    )


def _integers(connection: Connection, sql: str, after: int, width: int) -> Array:
    return np.fromiter(chain.from_iterable(connection.execute(sql, (after,))), np.int64).reshape(-1, width)

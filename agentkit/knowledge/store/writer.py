"""Adding and removing rows inside one transaction."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from agentkit.errors import InputError
from agentkit.knowledge.store import terms
from agentkit.knowledge.store.database import Connection
from agentkit.knowledge.store.log import Array
from agentkit.knowledge.store.statements import HOLDS, Statement
from agentkit.knowledge.store.terms import Term
from agentkit.runtime.progress import progress

T = TypeVar("T")

EXTRACTED = "extracted:"  # The path of the origin that holds what was extracted from a source's passages.

_CHUNK = 50_000  # Statements held in memory at once.
_LOOKUP = 10_000  # Parameters in one SELECT; SQLite allows 32,766.
_EMBED = 256  # Texts between two updates of the progress bar.


class Origin(NamedTuple):
    """Where facts came from. `path` is empty for data given in Python."""

    id: int
    source: str
    path: str
    details: dict[str, Any]


class Writer:
    """The changes that one transaction can make."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def origins(
        self, *, source: str | None = None, path: str | None = None, having: str = ""
    ) -> list[Origin]:
        """List the origins with this source and path and this key in their details, where those are given."""
        tests = {column: value for column, value in (("source", source), ("path", path)) if value is not None}
        where = " AND ".join(["1", *(f"{column} = :{column}" for column in tests)])
        if having:
            where, tests = f"{where} AND json_type(details, :key) NOT NULL", tests | {"key": f"$.{having}"}
        rows = self.connection.execute(f"SELECT * FROM origins WHERE {where}", tests)
        return [Origin(number, label, file, json.loads(details)) for number, label, file, details in rows]

    def namespaces(self) -> set[str]:
        """Give the id prefixes that are in use."""
        rows = self.connection.execute("SELECT value FROM origins, json_each(details, '$.namespaces')")
        return {prefix for (prefix,) in rows}

    def origin(self, source: str, path: str = "") -> Origin:
        """Give an origin, making it if it is new."""
        if not (found := self.origins(source=source, path=path)):
            self.connection.execute("INSERT INTO origins (source, path) VALUES (?, ?)", (source, path))
            found = self.origins(source=source, path=path)
        return found[0]

    def describe(self, origin: Origin, details: dict[str, Any]) -> None:
        """Store an origin's details."""
        text = json.dumps(details, sort_keys=True)
        self.connection.execute(
            "UPDATE origins SET details = ?1 WHERE id = ?2 AND details != ?1", (text, origin.id)
        )

    def size(self, origin: int) -> int:
        """Count an origin's rows."""
        return int(
            self.connection.execute("SELECT count(*) FROM facts WHERE origin = ?", (origin,)).fetchone()[0]
        )

    def has_passages(self, origin: int) -> bool:
        """Say whether an origin holds any document."""
        sql = "SELECT 1 FROM facts WHERE origin = ? AND relation = ?"
        return bool(self.connection.execute(sql, (origin, terms.HAS_PASSAGE)).fetchone())

    def insert(self, origin: Origin, rows: Iterable[Statement], expires: float = 0) -> tuple[int, int]:
        """Add statements, and give the numbers of new facts and of documents."""
        facts = documents = 0
        with progress("Loading facts") as advance:
            for chunk in _chunks(rows, _CHUNK):
                ids = self._ids({term for row in chunk for term in row[:3]}, create=True)
                stated: list[Any] = []
                labels: list[Any] = []
                passages: list[Any] = []
                for subject, relation, target, properties in chunk:
                    row = (origin.id, ids[subject], ids[relation], ids[target], properties, expires)
                    (
                        stated if row[2] > terms.LAST_BUILTIN else passages if relation == HOLDS else labels
                    ).append(row)
                facts += self._insert_facts(stated, expires)
                self._insert_labels(sorted(set(labels)))
                for row in passages:
                    if row[1] == row[3]:
                        documents += 1
                        self._remove_document(origin, row[1])
                    else:
                        self.connection.execute(_INSERT, row)
                advance(len(chunk))
        return facts, documents

    def derive(self, origin: Origin, rows: Sequence[Statement], expires: float) -> set[int]:
        """Add facts that leave every other row and its expiry as it is, and give their ids."""
        ids = self._ids({term for row in rows for term in row[:3]}, create=True)
        facts = [(origin.id, *(ids[term] for term in row[:3]), row[3], expires) for row in rows]
        self.connection.executemany(_INSERT, facts)
        sql = f"SELECT id FROM facts WHERE {_SAME} AND expires = ?6"
        return {self.connection.execute(sql, fact).fetchone()[0] for fact in facts}

    def _insert_facts(self, rows: list[Any], expires: float) -> int:
        # A fact that is stated again takes its new expiry.
        if expires or self.connection.execute("SELECT 1 FROM facts WHERE expires > 0").fetchone():
            self.connection.executemany(f"DELETE FROM facts WHERE {_SAME} AND expires != ?6", rows)
        return max(0, self.connection.executemany(_INSERT, rows).rowcount)

    def _insert_labels(self, rows: list[Any]) -> None:
        # Other facts may need an entity's name, so a label keeps its later expiry.
        sooner = "expires > 0 AND (?6 = 0 OR expires < ?6)"
        self.connection.executemany(f"DELETE FROM facts WHERE {_SAME} AND {sooner}", rows)
        self.connection.executemany(_INSERT, rows)

    def _remove_document(self, origin: Origin, document: int) -> None:
        # A file replaces only what it gave. A Document replaces its namesake anywhere in the source.
        self.connection.execute(
            "DELETE FROM facts WHERE subject = ?1 AND relation = ?2 AND origin IN"
            " (SELECT id FROM origins WHERE source = ?3 AND ?4 IN ('', path))",
            (document, terms.HAS_PASSAGE, origin.source, origin.path),
        )

    def remove_origin(self, origin: int) -> None:
        """Remove an origin and all that it gave."""
        self.connection.execute("DELETE FROM facts WHERE origin = ?", (origin,))
        self.connection.execute("DELETE FROM origins WHERE id = ?", (origin,))

    def remove_rows(self, ids: Iterable[int]) -> None:
        """Remove facts by id."""
        self.connection.executemany("DELETE FROM facts WHERE id = ?", ((number,) for number in ids))

    def remove_expired(self) -> None:
        """Remove the facts that have lapsed."""
        self.connection.execute("DELETE FROM facts WHERE expires > 0 AND expires <= ?", (time.time(),))

    def remove_terms(self, ids: Iterable[int]) -> None:
        """Remove terms that no fact uses, with their vectors."""
        rows = [(number,) for number in ids]
        self.connection.executemany("DELETE FROM terms WHERE id = ?", rows)
        self.connection.executemany("DELETE FROM vectors WHERE term = ?", rows)

    def find(self, wanted: Iterable[Term]) -> dict[Term, int]:
        """Give the ids of those terms that exist."""
        return self._ids(set(wanted), create=False)

    def embed(self, encode: Callable[[Sequence[str]], Array], after: int) -> None:
        """Give a vector to each name and passage whose id is above `after`."""
        where = "FROM terms NOT INDEXED WHERE id > ? AND kind IN (?, ?)"
        arguments = (after, *terms.EMBEDDED)
        (total,) = self.connection.execute(f"SELECT count(*) {where}", arguments).fetchone()
        with progress("Embedding", total) as advance:
            for chunk in _chunks(self.connection.execute(f"SELECT id, text {where}", arguments), _EMBED):
                ids, texts = zip(*chunk, strict=True)
                vectors = map(bytes, encode(texts).astype("<f2"))
                self.connection.executemany(
                    "INSERT OR REPLACE INTO vectors VALUES (?, ?)", zip(ids, vectors, strict=True)
                )
                advance(len(chunk))

    def _ids(self, wanted: set[Term], create: bool) -> dict[Term, int]:
        by_kind = defaultdict(list)
        for kind, text in wanted:
            by_kind[kind].append(text)
        ids: dict[Term, int] = {}
        try:
            for kind, texts in sorted(by_kind.items()):
                texts.sort()  # The same data then gets the same ids, and the index is read in order.
                for some in _chunks(texts, _LOOKUP):
                    sql = (
                        f"SELECT text, id FROM terms WHERE kind = ? AND text IN ({','.join('?' * len(some))})"
                    )
                    ids.update(((kind, text), n) for text, n in self.connection.execute(sql, (kind, *some)))
                if create and (new := [(kind, text) for text in texts if (kind, text) not in ids]):
                    self.connection.executemany("INSERT INTO terms (kind, text) VALUES (?, ?)", new)
                    (last,) = self.connection.execute("SELECT last_insert_rowid()").fetchone()
                    ids.update(zip(new, range(last - len(new) + 1, last + 1), strict=True))
        except UnicodeEncodeError as error:
            raise InputError(f"{error.object!r:.80} is not valid Unicode text.") from None
        return ids


_SAME = "origin = ?1 AND subject = ?2 AND relation = ?3 AND object = ?4 AND properties = ?5"
_INSERT = "INSERT OR IGNORE INTO facts VALUES (NULL, ?, ?, ?, ?, ?, ?)"


def _chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk

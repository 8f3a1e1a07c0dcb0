"""Every index over one stretch of the change log."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Self

import numpy as np

from agentkit.knowledge import values
from agentkit.knowledge.graph.tables import Adjacency, FactTable, TermTable
from agentkit.knowledge.search.arrays import locate
from agentkit.knowledge.search.bm25 import TermIndex
from agentkit.knowledge.search.names import NameIndex
from agentkit.knowledge.search.vectors import VectorIndex
from agentkit.knowledge.store import terms
from agentkit.knowledge.store.log import Array, Rows

_MENTIONABLE = (values.NAME, terms.ALIAS, values.TEXT, "int", "float", "decimal", "date")
_LONGEST_NAME = 300  # Characters.


@dataclass(frozen=True)
class Embedded:
    """A vector index, and the term that each of its rows stands for."""

    terms: Array
    index: VectorIndex

    @classmethod
    def build(cls, rows: Rows, wanted: Array) -> Self:
        """Index those of the wanted terms that have a vector."""
        found, at = locate(rows.vector_ids, wanted)
        return cls(wanted[found], VectorIndex.build(rows.vectors[at]))

    def of(self, terms: Array) -> tuple[Array, Array]:
        """Give those of some terms that are here, and their vectors."""
        found, at = locate(self.terms, terms)
        return terms[found], self.index.vectors[at].astype(np.float32)

    def scores(self, query: Array, terms: Array) -> dict[int, float]:
        """Give the cosine of a query to each of some terms that is here."""
        found, vectors = self.of(terms)
        return dict(zip(found.tolist(), (vectors @ query).tolist(), strict=True)) if len(found) else {}

    def search(self, query: Array, k: int, allowed: Array | None) -> dict[int, float]:
        """Give the nearest terms, with their cosines."""
        if not len(self.terms):
            return {}
        scores, rows = self.index.search(query, k, allowed)
        return dict(zip(self.terms[rows[0]].tolist(), scores[0].tolist(), strict=True))


@dataclass(frozen=True)
class Segment:
    """Immutable indexes made only of arrays, so that a saved segment is memory-mapped and never parsed."""

    terms: TermTable
    facts: FactTable
    adjacency: Adjacency
    names: NameIndex
    words: TermIndex
    name_vectors: Embedded
    passage_vectors: Embedded

    @classmethod
    def build(cls, rows: Rows) -> Self:
        """Index rows of the store."""

        def select(*kinds: str, longest: float = np.inf) -> Iterator[tuple[int, str]]:
            every = zip(rows.term_ids.data, rows.kinds, rows.texts, strict=True)
            return (
                (term, text) for term, kind, text in every if kind.startswith(kinds) and len(text) <= longest
            )

        facts = FactTable.build(rows)
        texts = dict(select(terms.PASSAGE))
        passages = np.fromiter(texts, np.int64)
        return cls(
            TermTable.build(rows),
            facts,
            Adjacency.build(facts),
            NameIndex.build(select(*_MENTIONABLE, longest=_LONGEST_NAME), select(terms.ID)),
            TermIndex.build(passages, list(texts.values())),
            Embedded.build(rows, np.setdiff1d(rows.vector_ids, passages, assume_unique=True)),
            Embedded.build(rows, passages),
        )

    def to_arrays(self) -> dict[str, Array]:
        """Give every array under a name such as `adjacency.keys`."""
        return _flatten(self, "")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Segment":
        """Undo `to_arrays`."""
        segment: Segment = _assemble(cls, "", arrays)
        return segment


def _flatten(value: Any, name: str) -> dict[str, Array]:
    if not is_dataclass(value):
        return {name[:-1]: value}
    return {
        key: array
        for f in fields(value)
        for key, array in _flatten(getattr(value, f.name), f"{name}{f.name}.").items()
    }


def _assemble(kind: Any, name: str, arrays: Mapping[str, Array]) -> Any:
    if name[:-1] in arrays:
        return arrays[name[:-1]]
    return kind(*(_assemble(f.type, f"{name}{f.name}.", arrays) for f in fields(kind)))

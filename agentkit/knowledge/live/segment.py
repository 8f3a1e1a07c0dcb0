"""Every index over one stretch of the change log."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Self

import numpy as np

from agentkit.knowledge import values
from agentkit.knowledge.graph.tables import Adjacency, FactTable, TermTable
from agentkit.knowledge.live.embedded import Embedded
from agentkit.knowledge.search.names import NameIndex
from agentkit.knowledge.search.terms import TermIndex
from agentkit.knowledge.store import terms
from agentkit.knowledge.store.log import Array, Rows

_MENTIONABLE = (values.NAME, terms.ALIAS, values.TEXT, "int", "float", "decimal", "date")
_LONGEST_NAME = 300  # Characters.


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

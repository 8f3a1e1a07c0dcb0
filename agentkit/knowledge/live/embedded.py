"""A segment's vectors, by term."""

import logging
from dataclasses import dataclass
from typing import Self

import numpy as np

from agentkit.errors import InputError
from agentkit.knowledge.search.arrays import locate
from agentkit.knowledge.search.vectors import VectorIndex
from agentkit.knowledge.store.log import Array, Rows


@dataclass(frozen=True)
class Embedded:
    """A vector index, and the term that each of its rows stands for."""

    terms: Array
    index: VectorIndex

    @classmethod
    def build(cls, rows: Rows, wanted: Array) -> Self:
        """Index those of the wanted terms that have a vector."""
        found, at = locate(rows.vector_ids, wanted)
        terms, vectors = wanted[found], rows.vectors[at]
        if not len(terms):
            return cls(terms, VectorIndex(vectors))
        try:
            return cls(terms, VectorIndex.build(vectors, factory=rows.factory))
        except InputError as error:  # A setting must never keep a knowledge base from opening.
            logging.getLogger("agentkit").warning("%s The default index is used.", error)
            return cls(terms, VectorIndex.build(vectors))

    def of(self, terms: Array) -> tuple[Array, Array]:
        """Give those of some terms that are here, and their vectors."""
        found, at = locate(self.terms, terms)
        return terms[found], self.index.vectors[at].astype(np.float32)

    def search(self, query: Array, k: int, allowed: Array | None) -> dict[int, float]:
        """Give the nearest terms, with their cosines."""
        if not len(self.terms):
            return {}
        scores, rows = self.index.search(query, k, allowed)
        return dict(zip(self.terms[rows[0]].tolist(), scores[0].tolist(), strict=True))

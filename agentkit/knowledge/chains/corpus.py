"""The passages that a request may see, across segments. Hidden ones affect no result and no score."""

import math
from collections.abc import Sequence
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from agentkit.knowledge.live.embedded import Embedded
from agentkit.knowledge.search import tokens
from agentkit.knowledge.search.arrays import distinct, locate, spread
from agentkit.knowledge.search.terms import TermIndex
from agentkit.knowledge.store.log import Array

_SAMPLE = 64  # Passages that show what cosine an encoder gives to unrelated texts.


class Postings(NamedTuple):
    """How many passages hold each key; then a row for each holder, with `keys` as a position."""

    holders: Array
    keys: Array
    passages: Array
    counts: Array
    marks: Array


class Shelf:
    """One segment's passages. They are numbered from `first`, and `allowed` is None if all are visible."""

    def __init__(self, index: TermIndex, embedded: Embedded, allowed: Array | None, first: int) -> None:
        self.index, self.embedded, self.allowed, self.first = index, embedded, allowed, first
        self._visible = None if allowed is None else np.zeros(len(index.keys), np.int32)  # Count plus one.

    def find(self, keys: Array) -> tuple[Array, Array, Array]:
        """Give where each key's postings start, how many there are, and how many are visible."""
        index = self.index
        at = np.minimum(index.keys.searchsorted(keys), len(index.keys) - 1)
        known, starts = index.keys[at] == keys, index.offsets[at]
        sizes = (index.offsets[at + 1] - starts) * known
        if self._visible is None or self.allowed is None:
            return starts, sizes, sizes
        if len(new := distinct(at[known & (self._visible[at] == 0)])):
            owners, rows = spread(index.offsets[new], index.offsets[new + 1] - index.offsets[new])
            self._visible[new] = 1 + np.bincount(owners, self.allowed[index.passages[rows]])
        return starts, sizes, (self._visible[at] - 1) * known

    def postings(self, starts: Array, sizes: Array) -> tuple[Array, ...]:
        """Give the visible postings in some ranges."""
        index = self.index
        owners, rows = spread(starts, sizes)
        if self.allowed is not None:
            keep = self.allowed[index.passages[rows]]
            owners, rows = owners[keep], rows[keep]
        return owners, index.passages[rows] + np.intp(self.first), index.counts[rows], index.places[rows]

    @cached_property
    def allowed_vectors(self) -> Array | None:
        """`allowed`, for the passages that have a vector."""
        if self.allowed is None:
            return None
        return np.asarray(self.allowed[self.index.terms.searchsorted(self.embedded.terms)])


class Corpus:
    """Passages are numbered in the order of their terms."""

    def __init__(self, segments: Sequence[tuple[TermIndex, Embedded, Array | None]]) -> None:
        self._shelves: list[Shelf] = []
        first = 0
        for index, embedded, allowed in segments:
            if len(index.keys):
                hides = allowed is not None and not allowed.all()
                self._shelves.append(Shelf(index, embedded, allowed if hides else None, first))
            first += len(index.terms)
        self.terms = np.concatenate([index.terms for index, _, _ in segments])
        self.sizes = np.concatenate([index.sizes for index, _, _ in segments]).astype(np.float32)
        self.visible = np.concatenate(
            [
                np.ones(len(index.terms), bool) if allowed is None else allowed
                for index, _, allowed in segments
            ]
        ).nonzero()[0]
        self.count = len(self.visible) if self._shelves else 0
        self.lengths = self.sizes[:, -1] / max(
            float(self.sizes[self.visible, -1].sum()) / max(self.count, 1), 1
        )

    def rarity(self, holders: Array) -> Array:
        """Give BM25's weight of keys with so many holders, on a scale that ends near 1 at any size."""
        odds = (self.count + 1) / (np.maximum(holders, 1) + np.float32(0.5))
        return np.log(odds, dtype=np.float32) / np.float32(math.log(self.count + 1))

    def postings(self, keys: Array, most: Array | int) -> Postings:
        """Give the holders of those keys that have at most `most`."""
        found = [shelf.find(keys) for shelf in self._shelves]
        holders = sum((visible for _, _, visible in found[1:]), found[0][2])
        wanted = holders <= most
        rows = [
            shelf.postings(starts, sizes * wanted)
            for shelf, (starts, sizes, _) in zip(self._shelves, found, strict=True)
        ]
        return Postings(
            holders, *(rows[0] if len(rows) == 1 else map(np.concatenate, zip(*rows, strict=True)))
        )

    def names_in(self, hashes: Array) -> tuple[Array, Array, Array]:
        """Give the key, start and end of the runs of words that may be a passage's name."""
        keys = tokens.name_keys(hashes).ravel()
        at = reduce(or_, (shelf.index.may_name(keys) for shelf in self._shelves)).nonzero()[0]
        starts, lengths = np.divmod(at, tokens.LONGEST_NAME)
        # The 0 that ends a passage adds nothing to a key.
        keep = (starts + lengths < len(hashes)) & (hashes.take(starts + lengths, mode="clip") > 0)
        return keys[at[keep]], starts[keep], (starts + lengths + 1)[keep]

    def words(self, passages: Array) -> tuple[Array, Array, Array]:
        """Give the words of some passages, in rising order: whose each is, its hash and its mark."""
        hashes: list[Array] = []
        marks: list[Array] = []
        for shelf in self._shelves:
            index, own = shelf.index, passages - shelf.first
            if len(self._shelves) > 1:
                own = own[(own >= 0) & (own < len(index.terms))]
            spans = list(map(slice, index.starts[own].tolist(), index.starts[own + 1].tolist()))
            hashes += map(index.hashes.__getitem__, spans)
            marks += map(index.marks.__getitem__, spans)
        owners = np.arange(len(passages)).repeat(list(map(len, hashes)))
        return owners, np.concatenate(hashes), np.concatenate(marks)

    def nearest(self, query: Array, k: int) -> tuple[Array, Array]:
        """Give the passages that are nearest to a vector, and their cosines."""
        found: dict[int, float] = {}
        for shelf in self._shelves:
            found |= shelf.embedded.search(query, k, shelf.allowed_vectors)
        terms = sorted(found, key=found.__getitem__, reverse=True)[:k]
        return self.terms.searchsorted(terms), np.array([found[term] for term in terms], np.float32)

    def vectors(self, passages: Array, dimension: int) -> Array:
        """Give passages' vectors. One that was added with embedding off has zeros."""
        terms, vectors = self.terms[passages], np.zeros((len(passages), dimension), np.float32)
        for shelf in self._shelves:
            found, at = locate(shelf.embedded.terms, terms)
            if len(found):
                vectors[found] = shelf.embedded.index.vectors[at]
        return vectors

    @cached_property
    def sample(self) -> Array:
        """The vectors of passages from all over the corpus."""
        dimension = max(shelf.embedded.index.vectors.shape[1] for shelf in self._shelves)
        vectors = self.vectors(self.visible[:: -(-len(self.visible) // _SAMPLE)], dimension)
        return np.asarray(vectors[vectors.any(axis=1)])

    @cached_property
    def unrelated(self) -> float:
        """The cosine between unrelated passages: near 0 for some encoders, and 0.75 for others."""
        return low_quartile((self.sample @ self.sample.T).ravel())


def low_quartile(cosines: Array) -> float:
    """Give a cosine that stands for no relation, even when many of the texts are related."""
    return min(float(np.sort(cosines)[len(cosines) // 4]), 0.95)

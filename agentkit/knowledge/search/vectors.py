"""Vector search: a coarse FAISS scan of product-quantised codes, then exact scores for the candidates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from agentkit.errors import InputError
from agentkit.knowledge.search.arrays import best
from agentkit.knowledge.store.log import Array

_EXACT = 2048  # Up to here a matrix product is as quick as the coarse and fine steps together.
_CANDIDATES = 128  # Gave recall@10 of 0.99 with real questions as queries.
_TRAINING = 4096  # FAISS uses no more points than this for 16 centroids.
_BLOCK = 16_384  # Vectors widened to float32 at a time.


@dataclass(frozen=True)
class VectorIndex:
    """An immutable inner-product index. For unit vectors the score is the cosine."""

    vectors: Array
    codes: Array  # A serialised FAISS index; empty when search is exact.

    @classmethod
    def build(cls, vectors: ArrayLike) -> Self:
        """Index the rows of a matrix. A row's id is its position."""
        matrix = _matrix(vectors, "vectors")
        count, dimension = matrix.shape
        if count <= _EXACT:
            return cls(matrix, np.zeros(0, np.uint8))
        import faiss

        width = next(width for width in (4, 3, 2, 1) if dimension % width == 0)
        index = faiss.index_factory(dimension, f"PQ{dimension // width}x4fs", faiss.METRIC_INNER_PRODUCT)
        index.train(matrix[np.linspace(0, count - 1, min(count, _TRAINING), dtype=int)].astype(np.float32))
        for start in range(0, count, _BLOCK):
            index.add(matrix[start : start + _BLOCK].astype(np.float32))
        return cls(matrix, faiss.serialize_index(index))

    def __len__(self) -> int:
        return len(self.vectors)

    def search(self, queries: ArrayLike, k: int, allowed: Array | None = None) -> tuple[Array, Array]:
        """Give the scores and ids of each query's best rows, among those that the mask `allowed` lets in.

        Both have a row for each query, and fewer than `k` columns only when there are fewer vectors.
        """
        matrix = _matrix(np.atleast_2d(queries), "queries").astype(np.float32, copy=False)
        if len(self) and matrix.shape[1] != self.vectors.shape[1]:
            raise InputError(
                f"The queries have {matrix.shape[1]} dimensions; the index has {self.vectors.shape[1]}."
            )
        if k < 1:
            raise InputError(f"k must be 1 or more, not {k}.")
        k = min(k, len(self) if allowed is None else int(allowed.sum()))
        scores, ids = np.zeros((len(matrix), k), np.float32), np.zeros((len(matrix), k), np.int64)
        for row, query in enumerate(matrix if k else ()):
            candidates = self._candidates(query, k, allowed)
            exact = (
                self.vectors[candidates].astype(np.float32) @ query
                if len(self.codes)
                else (self._wide @ query)[candidates]
            )
            top = best(exact, k)
            scores[row], ids[row] = exact[top], candidates[top]
        return scores, ids

    def _candidates(self, query: Array, k: int, allowed: Array | None) -> Array:
        size = len(self) if allowed is None else int(allowed.sum())
        wanted = max(_CANDIDATES, 4 * k)
        fetch = wanted * len(self) // size
        while size > _EXACT and fetch < size:
            found = self._coarse.search(query[None], fetch)[1][0]
            found = found[found >= 0]  # FAISS pads short results with -1, which would index the last row.
            found = found if allowed is None else found[allowed[found]]
            if len(found) >= wanted // 2:
                return np.sort(found)
            fetch *= 4
        return np.arange(len(self)) if allowed is None else allowed.nonzero()[0]

    @cached_property
    def _coarse(self) -> Any:
        import faiss

        return faiss.deserialize_index(self.codes)

    @cached_property
    def _wide(self) -> Array:
        return self.vectors.astype(np.float32, copy=False)


def _matrix(values: ArrayLike, what: str) -> Array:
    matrix = np.asarray(values)
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiu":
        raise InputError(
            f"The {what} must be a matrix of numbers, not {matrix.dtype} of shape {matrix.shape}."
        )
    if not (finite := np.isfinite(matrix).all(axis=1)).all():
        raise InputError(f"Row {finite.argmin()} of the {what} holds NaN or infinity.")
    return matrix if matrix.dtype == np.float16 else matrix.astype(np.float32, copy=False)

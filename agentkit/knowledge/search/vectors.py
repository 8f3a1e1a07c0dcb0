"""Vector search: a coarse FAISS scan of product-quantised codes, then exact scores for the candidates."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from agentkit.errors import InputError
from agentkit.knowledge.search.arrays import best
from agentkit.knowledge.store.log import Array

if TYPE_CHECKING:
    from agentkit.knowledge.search.coarse import Coarse, Gpu

_EXACT = 4096  # Up to here a matrix product is as quick as the coarse and fine steps together.
_FEW = 512  # Allowed rows that are quicker to score than to search for.
_WIDEST = 16_384  # Dimensions. No embedding model has as many, so the matrix is probably transposed.
_LONGEST = 1e15  # A vector's length; beyond it, sums of squares overflow float32.
_DEPTH = 0.7  # Candidates grow as this power of k, which held recall from k = 10 to 200.
_BREADTH = 0.3  # Probes grow as this power of the candidates, which did the same.
_LATE, _RETRY = 0.2, 3  # About as many results are missing as came in the later half of the candidates.
_PROBED = 0.4  # The share of lists up to which they pay: at 0.47, scanning every code was as quick.
_CELLS = 1 << 22  # Scores or ids held at a time.

Found = tuple[Array, Array]  # One query's scores and ids.

_log = logging.getLogger("agentkit")


@dataclass(frozen=True, eq=False)
class VectorIndex:
    """An immutable inner-product index. For unit vectors the score is the cosine."""

    vectors: Array
    codes: Array = field(
        default_factory=lambda: np.zeros(0, np.uint8)
    )  # Serialised; none if search is exact.
    rotation: Array = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    effort: Array = field(default_factory=lambda: np.zeros(2, np.int64))  # Candidates and probes, at k = 10.

    @classmethod
    def build(cls, vectors: ArrayLike, queries: ArrayLike | None = None, factory: str | None = None) -> Self:
        """Index the rows of a matrix, for recall@10 of 0.95 or more. A row's id is its position.

        Args:
            vectors: Kept without a copy if float32 or float16, so it may be memory-mapped. Do not change it.
            queries: A hundred or more real queries to calibrate on, in place of imitations.
            factory: A FAISS factory string, used once there are enough vectors to train it.
        """
        matrix = _matrix(vectors, "vectors")
        given = None if queries is None else _matrix(queries, "queries", matrix.shape[1])
        if not len(matrix) or (given is not None and not len(given)):
            raise InputError(
                f"There are no {'queries' if len(matrix) else 'vectors'}: the matrix has no rows."
            )
        if len(matrix) <= _EXACT and factory is None:
            return cls(matrix)  # Without loading FAISS.
        import faiss

        from agentkit.knowledge.search import calibration, coarse

        if factory is not None:
            coarse.parse(factory, matrix.shape[1])
        if len(matrix) <= _EXACT:
            return cls(matrix)
        axes = coarse.Axes(matrix)
        for index, rotation in coarse.plans(matrix, axes, factory):
            tried = coarse.Coarse(index, rotation)
            effort = calibration.calibrate(tried, matrix, axes, given)
            if effort and (
                not rotation.size or effort[1] <= _PROBED * tried.lists
            ):  # A user's choice stands.
                return cls(matrix, faiss.serialize_index(index), rotation, np.array(effort))
        if factory:
            _log.warning("The index %s cannot reach a recall of 0.95 here, so search is exact.", factory)
        return cls(matrix)

    def __len__(self) -> int:
        return len(self.vectors)

    def __repr__(self) -> str:
        if not len(self.codes):
            return f"<VectorIndex of {len(self):,}: exact>"
        fetch, probes = self.effort
        lists = f", {probes} of {self._coarse.lists} lists" if probes else ""
        return (
            f"<VectorIndex of {len(self):,}: {type(self._coarse.index).__name__}, {fetch} candidates{lists}>"
        )

    @property
    def is_loaded(self) -> bool:
        """Whether a search has nothing to load first."""
        return not len(self.codes) or "_gpu" in self.__dict__

    def load(self) -> None:
        """Do now what the first search would."""
        if len(self.codes):
            _ = self._coarse, self._gpu

    def search(self, queries: ArrayLike, k: int, allowed: Array | None = None) -> tuple[Array, Array]:
        """Give the scores and ids of each query's best rows, among those that the mask `allowed` lets in.

        Both have a row for each query, and fewer than `k` columns only when there are fewer vectors.
        """
        matrix = _matrix(queries, "queries", self.vectors.shape[1]).astype(np.float32, copy=False)
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a whole number, 1 or more, not {k!r}.")
        size = len(self)
        if allowed is not None:
            allowed = np.asarray(allowed)
            if allowed.dtype != bool or allowed.shape != (size,):
                raise InputError(
                    f"allowed must be {size:,} booleans, not {allowed.dtype} of {allowed.shape}."
                )
            size = int(np.count_nonzero(allowed))
        k, allowed = min(int(k), size), None if size == len(self) else allowed
        scores, ids = np.zeros((len(matrix), k), np.float32), np.zeros((len(matrix), k), np.int64)
        if not k:
            return scores, ids
        fetch = max(2 * k, int(int(self.effort[0]) * max(1, k / 10) ** _DEPTH))
        step = max(1, _CELLS // (min(fetch, size) if len(self.codes) else size))
        for start in range(0, len(matrix), step):
            for row, found in enumerate(
                self._nearest(matrix[start : start + step], k, fetch, allowed, size), start
            ):
                scores[row], ids[row] = found
        return scores, ids

    def _nearest(
        self, queries: Array, k: int, fetch: int, allowed: Array | None, size: int
    ) -> Iterator[Found]:
        if not len(self.codes) or size <= max(_FEW, 2 * fetch):
            yield from self._exact(queries, k, allowed)
            return
        from agentkit.knowledge.search.coarse import GPU_RESULTS, widen

        if allowed is None and fetch <= GPU_RESULTS and self._gpu:
            candidates = self._gpu.search(queries, fetch)
        else:
            # The nearest of fewer vectors, or more of the nearest, lie further off and in more lists.
            further = (len(self) / size) ** 2 * (fetch / int(self.effort[0])) ** _BREADTH
            candidates = self._coarse.search(queries, fetch, round(int(self.effort[1]) * further), allowed)
        for query, rows in zip(queries, candidates, strict=True):
            rows = rows[rows >= 0]  # FAISS pads short results with -1, which would index the last row.
            scores = widen(self.vectors.take(rows, axis=0)) @ query
            top = (-scores).argsort(kind="stable")[:k]
            # If many of the best came late among the candidates, more of them lie beyond.
            if len(rows) < fetch // 2 or np.count_nonzero(top >= fetch // 2) >= _LATE * k:
                yield from self._nearest(query[None], k, _RETRY * fetch, allowed, size)
            else:
                yield scores[top], rows[top]

    def _exact(self, queries: Array, k: int, allowed: Array | None) -> Iterator[Found]:
        rows = np.arange(len(self)) if allowed is None else allowed.nonzero()[0]
        if len(self.codes):  # Too many to keep a float32 copy of.
            from agentkit.knowledge.search.coarse import widen

            parts = np.array_split(rows, 1 + len(rows) * self.vectors.shape[1] // _CELLS)
            scores = np.hstack([queries @ widen(self.vectors.take(part, axis=0)).T for part in parts])
        else:
            scores = queries @ self._wide.T
            scores = scores if allowed is None else scores[:, rows]
        for own in scores:
            top = best(own, k)
            yield own[top], rows[top]

    @cached_property
    def _coarse(self) -> "Coarse":
        import faiss

        from agentkit.knowledge.search.coarse import Coarse

        return Coarse(faiss.deserialize_index(self.codes), self.rotation)

    @cached_property
    def _gpu(self) -> "Gpu | None":
        import faiss

        from agentkit.knowledge.search.coarse import Gpu

        try:
            return Gpu(self.vectors) if faiss.get_num_gpus() else None
        except RuntimeError as error:  # Such as too little memory.
            _log.warning("Vector search stays on the CPU: %s", error)
            return None

    @cached_property
    def _wide(self) -> Array:
        return self.vectors.astype(np.float32, copy=False)


def _matrix(values: ArrayLike, what: str, dimension: int | None = None) -> Array:
    """Check a matrix. Where a `dimension` is expected, one vector will do."""
    try:
        matrix = np.asarray(values)
    except ValueError:
        raise InputError(f"The {what} must all have the same number of dimensions.") from None
    matrix = matrix[None] if dimension is not None and matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiu" or not 0 < matrix.shape[1] <= _WIDEST:
        raise InputError(
            f"The {what} must be a matrix of numbers with 1 to {_WIDEST:,} columns, "
            f"not {matrix.dtype} of shape {matrix.shape}."
        )
    if dimension and matrix.shape[1] != dimension:
        raise InputError(f"The {what} have {matrix.shape[1]} dimensions; the index has {dimension}.")
    if matrix.dtype == np.float16:  # NumPy is slow with halves; the top exponent is NaN or infinity.
        step = max(1, _CELLS // matrix.shape[1])
        parts = np.array_split(matrix.view(np.uint16), range(step, len(matrix), step))
        sound = np.concatenate([(part & 0x7FFF).max(axis=1) < 0x7C00 for part in parts])
    else:
        sound = (
            np.einsum("ij,ij->i", matrix, matrix, dtype=None if matrix.dtype.kind == "f" else float)
            < _LONGEST**2
        )
    if not sound.all():
        raise InputError(
            f"Row {sound.argmin()} of the {what} holds NaN, infinity or numbers too large to multiply."
        )
    return np.ascontiguousarray(matrix, np.float16 if matrix.dtype == np.float16 else np.float32)

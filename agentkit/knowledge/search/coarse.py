"""Building the FAISS index that proposes candidates, and searching it."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import faiss
import numpy as np

from agentkit.errors import InputError
from agentkit.knowledge.store.log import Array

_INVERTED = 1_000_000  # Below this, scanning every code takes no longer than encoding the question.
_WIDTH = 4  # Dimensions for each 4-bit code. With 6, questions need four times the candidates.
_MOST_CODES = 256  # Fast scan adds up bytes in 16 bits.
_POINTS = 39  # For each centroid: the fewest that FAISS trains on without a warning.
_SAMPLE = 4096  # Vectors for the principal axes, and for training unless the centroids need more.
_ROUNDS = 8  # Of k-means. FAISS's 25 give the same recall.
_BLOCK = 16_384  # Vectors widened to float32 at a time.
_LARGEST = 1 << 20  # For a number in a factory string: FAISS allocates by it.
_BATCH = 32  # Queries from which threads pay: a few milliseconds of work.
_WALKABLE = 0.9  # With fewer rows allowed, a walk through HNSW can be stranded among the barred ones.
GPU_RESULTS = 2048  # The most that FAISS gives from a GPU.

_gpu_lock = threading.Lock()  # A GPU's resources serve one thread at a time, even for reading.

if hasattr(os, "register_at_fork"):  # OpenMP's threads do not survive a fork, and it would wait for them.
    os.register_at_fork(after_in_child=lambda: faiss.omp_set_num_threads(1))


def _call(alone: bool, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call FAISS, `alone` on this thread. With the cores busy, OpenMP's threads made one query take 12 ms."""
    threads = faiss.omp_get_max_threads()  # The setting is this thread's own.
    faiss.omp_set_num_threads(1 if alone else threads)
    try:
        return function(*arguments, **options)
    finally:
        faiss.omp_set_num_threads(threads)


def widen(rows: Array) -> Array:
    """Give rows in float32. FAISS converts halves four times as fast as NumPy."""
    if rows.dtype != np.float16:
        return rows
    return np.asarray(_call(True, _halves(rows.shape[1]).decode, np.ascontiguousarray(rows).view(np.uint8)))


@cache
def _halves(dimension: int) -> Any:
    return faiss.ScalarQuantizer(dimension, faiss.ScalarQuantizer.QT_fp16)


def blocks(vectors: Array) -> Iterator[Array]:
    """Give all rows in float32, a few at a time."""
    return (widen(vectors[start : start + _BLOCK]) for start in range(0, len(vectors), _BLOCK))


def sample(vectors: Array, count: int = _SAMPLE) -> Array:
    """Give some rows in float32, the same ones each time."""
    rows = np.random.default_rng(0).choice(len(vectors), min(count, len(vectors)), replace=False)
    return widen(vectors[np.sort(rows)])


class Axes:
    """The mean of some vectors, their principal axes as columns, and the variance along each."""

    def __init__(self, vectors: Array) -> None:
        some = sample(vectors)
        self.mean = some.mean(axis=0)
        centred = some - self.mean
        centred /= np.abs(centred).max() or 1
        variances, axes = np.linalg.eigh(centred.T @ centred)
        self.variances, self.axes = variances[::-1], axes[:, ::-1]

    def rotation(self) -> Array:
        """Deal the axes out so that each code gets a like share of the variance (Ge et al., 2013)."""
        dimension = len(self.mean)
        codes = min(2 * -(-dimension // (2 * _WIDTH)), _MOST_CODES)
        order = np.arange(codes * _WIDTH).reshape(_WIDTH, codes)
        order[1::2] = order[1::2, ::-1]
        padded = np.pad(self.axes, ((0, 0), (0, 2 * _WIDTH)))
        return np.ascontiguousarray(padded[:, order.T.ravel()])


def parse(factory: str, dimension: int) -> Any:
    """Give the empty index that a factory string describes. Ids and re-scoring are ours, so theirs go."""
    try:
        if not isinstance(factory, str) or any(int(n) > _LARGEST for n in re.findall(r"\d{1,9}", factory)):
            raise RuntimeError(f"it must be a string, with no number above {_LARGEST:,}")
        bare = re.sub(r"IDMap2?,|,IDMap2?|,RFlat|,Refine\(.*\)", "", factory)
        return faiss.index_factory(dimension, bare, faiss.METRIC_INNER_PRODUCT)
    except (RuntimeError, TypeError, MemoryError) as error:
        raise _refused(factory, dimension, error) from None


def plans(vectors: Array, axes: Axes, factory: str | None) -> Iterator[tuple[Any, Array]]:
    """Give filled indexes to try in turn, each with the rotation that its queries need, if any."""
    count, dimension = vectors.shape
    if factory and _needed(index := parse(factory, dimension)) <= count:
        if hasattr(_inner(index), "do_polysemous_training"):  # It takes a minute, for an unused search.
            _inner(index).do_polysemous_training = False
        yield _filled(index, vectors, axes, np.zeros((0, 0), np.float32), factory)
        return
    rotation = axes.rotation()
    for lists in [f"IVF{1 << round(np.log2(count) / 2)},", ""] if count >= _INVERTED else [""]:
        index = parse(chosen := f"{lists}PQ{rotation.shape[1] // _WIDTH}x4fs", rotation.shape[1])
        index.pq.cp.niter, index.pq.cp.max_points_per_centroid = _ROUNDS, 2 * _POINTS
        if lists:
            index.cp.niter = _ROUNDS
        yield _filled(index, vectors, axes, rotation, chosen)


def _filled(index: Any, vectors: Array, axes: Axes, rotation: Array, factory: str) -> tuple[Any, Array]:
    def prepared(rows: Array) -> Array:
        # Centring takes the same amount off every score of a query, and spends no bits on what all share.
        return (rows - axes.mean) @ rotation if rotation.size else rows

    try:
        training = prepared(sample(vectors, max(_SAMPLE, _needed(index))))
        _call(len(training) == _SAMPLE, index.train, training)
        for block in blocks(vectors):
            index.add(prepared(block))
    except RuntimeError as error:
        raise _refused(factory, vectors.shape[1], error) from None
    return index, rotation


def _needed(index: Any) -> int:
    inner = _inner(index)
    return _POINTS * max(getattr(inner, "nlist", 1), inner.pq.ksub if hasattr(inner, "pq") else 1)


def _inner(index: Any) -> Any:
    return faiss.downcast_index(index.index) if isinstance(index, faiss.IndexPreTransform) else index


def _refused(factory: object, dimension: int, error: Exception) -> InputError:
    reason = re.sub(r"^Error in .*? at \S+ ", "", str(error), flags=re.DOTALL)
    return InputError(
        f"FAISS cannot make the index {factory!r:.80} for {dimension} dimensions: {reason:.200}."
    )


class Coarse:
    """A filled index. Its settings travel with each search, so threads can share it."""

    def __init__(self, index: Any, rotation: Array) -> None:
        self.index, self._rotation = index, rotation
        self.lists: int = getattr(_inner(index), "nlist", 0)
        self._graph = isinstance(_inner(index), faiss.IndexHNSW)

    def search(self, queries: Array, fetch: int, probes: int, allowed: Array | None = None) -> Array:
        """Give each query's candidates, best first, padded with -1; none if the filter cannot be met."""
        settings = None
        if self.lists:
            settings = faiss.SearchParametersIVF(nprobe=min(probes, self.lists))
        elif self._graph:
            if allowed is not None and allowed.mean() < _WALKABLE:
                return np.full((len(queries), 1), -1)
            settings = faiss.SearchParametersHNSW(efSearch=fetch)
        if allowed is not None:
            settings = settings or faiss.SearchParameters()
            settings.sel = _kept_alive = faiss.IDSelectorBitmap(np.packbits(allowed, bitorder="little"))
        rotated = queries @ self._rotation if self._rotation.size else queries
        try:
            return np.asarray(
                _call(len(queries) < _BATCH, self.index.search, rotated, fetch, params=settings)[1]
            )
        except RuntimeError:
            if allowed is None:
                raise
            return np.full((len(queries), 1), -1)  # A few kinds of index take no filter.


class Gpu:
    """All the vectors in half precision on the first GPU. Fast scan has no GPU form, and needs none there."""

    def __init__(self, vectors: Array) -> None:
        options = faiss.GpuClonerOptions()
        options.useFloat16 = True
        with _gpu_lock:
            self._index = faiss.index_cpu_to_gpu(
                _resources(), 0, faiss.IndexFlatIP(vectors.shape[1]), options
            )
            for block in blocks(vectors):
                self._index.add(block)

    def search(self, queries: Array, fetch: int) -> Array:
        """Give each query's candidates."""
        with _gpu_lock:
            return np.asarray(self._index.search(queries, fetch)[1])


@cache
def _resources() -> Any:
    return faiss.StandardGpuResources()

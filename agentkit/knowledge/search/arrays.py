"""Array idioms that the indexes share."""

from collections.abc import Iterable, Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from agentkit.knowledge.store.log import Array


def spread(starts: Array, counts: Array) -> tuple[Array, Array]:
    """List every position of some ranges: which range each belongs to, and the position itself."""
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) + (starts + counts - counts.cumsum())[owners]


def locate(ordered: Array, wanted: Array) -> tuple[Array, Array]:
    """Find values in a sorted array: the indices of those that are there, and their positions."""
    if not len(ordered):
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    positions = ordered.searchsorted(wanted)
    found = (ordered.take(positions, mode="clip") == wanted).nonzero()[0]
    return found, positions[found]


def runs(ordered: Array) -> Array:
    """Give the position where each run of equal values starts."""
    starts = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts.nonzero()[0]


def distinct(values: Array) -> Array:
    """Do `np.unique`, in a third of its time on short arrays."""
    ordered = np.sort(values)
    return np.asarray(ordered[runs(ordered)])


def ranks(ordered: Array) -> Array:
    """Give each value's position within its run of equal values."""
    return np.arange(len(ordered)) - ordered.searchsorted(ordered)


def best(scores: Array, k: int) -> Array:
    """Give the positions of the `k` highest scores, highest first."""
    top = np.sort(np.argpartition(-scores, k)[:k]) if len(scores) > k else np.arange(len(scores))
    return top[(-scores[top]).argsort(kind="stable")]


def hashes(texts: Iterable[str]) -> Array:
    """Give 64-bit hashes that are the same in every process."""
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64)


def pack(texts: Sequence[str]) -> tuple[Array, Array]:
    """Give texts as one run of bytes and the offsets between them."""
    offsets = np.zeros(len(texts) + 1, np.int64)
    np.fromiter(map(len, map(str.encode, texts)), np.int64, len(texts)).cumsum(out=offsets[1:])
    return np.frombuffer("".join(texts).encode(), np.uint8), offsets


def unpack(packed: Array, offsets: Array, positions: Array) -> list[str]:
    """Give some of the texts that `pack` took."""
    data = packed.data
    bounds = zip(offsets[positions].tolist(), offsets[positions + 1].tolist(), strict=True)
    return [str(data[start:end], "utf-8") for start, end in bounds]

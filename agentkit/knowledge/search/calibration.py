"""How many candidates to re-score and lists to probe, so that questions find their ten nearest vectors."""

from collections.abc import Iterable

import numpy as np

from agentkit.knowledge.search.coarse import Axes, Coarse, blocks, sample, widen
from agentkit.knowledge.store.log import Array

K = 10
_RECALL = 0.97  # The promise is 0.95; the rest covers sampling error, and queries unlike those tried.
_BEFORE_PROBING = 0.99  # Candidates are cheaper than probes, so where both lose results they lose fewer.
_QUERIES, _MOST_QUERIES = 192, 512
_MARGIN = 2  # On a million vectors, real questions needed 1.7 times the probes that imitations did.
_MIXED = 4  # With fewer, imitations needed fewer candidates than real questions did on facts and passages.
_FEWEST, _MOST = 90, 4096  # Candidates. Past the most, or a quarter of the vectors, exact search is as quick.


def calibrate(coarse: Coarse, vectors: Array, axes: Axes, given: Array | None) -> tuple[int, int] | None:
    """Give the candidates and probes that reach the recall, or None if nothing short of exact search does."""
    if given is None:
        mixed = _Trial(coarse, vectors, *_mixed(vectors, axes))
    else:
        mixed = _Trial(coarse, vectors, some := sample(given, _MOST_QUERIES), np.zeros((len(some), 0), int))
    most = min(_MOST, len(vectors) // 4)
    target = _BEFORE_PROBING if coarse.lists else _RECALL
    fetch = next((n for n in _ladder(_FEWEST, most, 2) if mixed.recall(n, coarse.lists) >= target), 0)
    if not fetch:
        return None
    if not coarse.lists:
        return fetch, 0
    trials = [mixed] if given is not None else [_Trial(coarse, vectors, *_detailed(vectors, axes)), mixed]
    floors = [(trial, _RECALL * trial.recall(fetch, coarse.lists)) for trial in trials]
    low, high = 0, coarse.lists
    while high - low > max(1, high // 16):
        middle = (low + high) // 2
        enough = all(trial.recall(fetch, middle) >= floor for trial, floor in floors)
        low, high = (low, middle) if enough else (middle, high)
    return fetch, high if given is not None else min(coarse.lists, _MARGIN * high)


def _mixed(vectors: Array, axes: Axes) -> tuple[Array, Array]:
    """A question is near several stored texts and the same as none, so its best scores lie close together.

    It also lies off to one side of them all: the further, the more the encoder crowds texts around a mean.
    """
    random = np.random.default_rng(1)
    rows = random.integers(len(vectors), size=(_QUERIES, _MIXED))
    parts = widen(vectors[rows.ravel()]).reshape(*rows.shape, -1)
    length = np.linalg.norm(parts, axis=2).mean() or 1
    aside = random.normal(0, axes.mean @ axes.mean / length / len(axes.mean) ** 0.5, parts[:, 0].shape)
    return ((parts - axes.mean).sum(axis=1) / _MIXED**0.5 + aside).astype(np.float32), rows


def _detailed(vectors: Array, axes: Axes) -> tuple[Array, Array]:
    """A question often shares a detail with its answers, such as a name, while lists group them by topic.

    Whitening a stored vector gives its details the weight of its topic.
    """
    rows = np.random.default_rng(2).integers(len(vectors), size=(_QUERIES, 1))
    variances = np.maximum(axes.variances / (axes.variances[0] or 1), 1e-3)
    return ((widen(vectors[rows[:, 0]]) - axes.mean) @ axes.axes / np.sqrt(variances)) @ axes.axes.T, rows


def _ladder(first: int, last: int, steps: int) -> Iterable[int]:
    """Give sizes that double in a number of steps."""
    return (round(first * 2 ** (step / steps)) for step in range(int(steps * np.log2(last / first)) + 1))


class _Trial:
    """Queries, with the score of each one's tenth nearest vector. Comparing scores forgives ties.

    The rows that a query was made from are too easy to find, and do not count.
    """

    def __init__(self, coarse: Coarse, vectors: Array, queries: Array, made_from: Array) -> None:
        self._coarse, self._vectors, self._queries, self._made_from = coarse, vectors, queries, made_from
        top, start = np.zeros((len(queries), 0), np.float32), 0
        for block in blocks(vectors):
            scores = queries @ block.T
            here = (made_from >= start) & (made_from < start + len(block))
            scores[here.nonzero()[0], made_from[here] - start] = -np.inf
            top, start = np.partition(np.hstack([top, scores]), -K)[:, -K:], start + len(block)
        self._floors = top.min(axis=1) - 1e-6 * np.abs(top).max(axis=1)

    def recall(self, fetch: int, probes: int) -> float:
        found = self._coarse.search(self._queries, fetch, probes)
        found[(found[:, :, None] == self._made_from[:, None]).any(axis=2)] = -1
        each = zip(self._queries, found, self._floors, strict=True)
        hits = [(widen(self._vectors[ids[ids >= 0]]) @ query >= floor).sum() for query, ids, floor in each]
        return float(np.minimum(hits, K).mean()) / K

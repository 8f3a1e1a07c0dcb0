"""Term search over passages: Okapi BM25 (Robertson and Zaragoza, 2009) on stemmed words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from agentkit.knowledge.search.arrays import best, hashes, locate, runs
from agentkit.knowledge.search.words import stems, words
from agentkit.knowledge.store.log import Array

_K1, _B = 1.2, 0.75  # The usual values.


@dataclass(frozen=True)
class TermIndex:
    """For each hashed stem, the passages that hold it and how often."""

    terms: Array
    lengths: Array
    keys: Array
    offsets: Array
    passages: Array
    counts: Array

    @classmethod
    def build(cls, terms: Array, texts: Sequence[str]) -> Self:
        """Index `texts[i]` as the passage `terms[i]`."""
        hashed = [hashes(stems(words(text))) for text in texts]
        lengths = np.array([len(keys) for keys in hashed], np.int32)
        keys = np.concatenate([np.zeros(0, np.uint64), *hashed])
        order = keys.argsort(kind="stable")
        keys, passages = keys[order], np.arange(len(texts), dtype=np.int32).repeat(lengths)[order]
        postings = runs(keys + passages.astype(np.uint64))
        counts = np.diff(postings, append=len(keys)).astype(np.int16)
        starts = runs(keys[postings])
        return cls(
            terms,
            lengths,
            keys[postings][starts],
            np.append(starts, len(postings)),
            passages[postings],
            counts,
        )

    def postings(self, keys: Array, allowed: Array | None) -> dict[int, tuple[Array, Array]]:
        """Map the index of each key that occurs to its allowed passages and their counts."""
        found = {}
        for key, at in zip(*locate(self.keys, keys), strict=True):
            span = slice(self.offsets[at], self.offsets[at + 1])
            keep = slice(None) if allowed is None else allowed[self.passages[span]]
            found[int(key)] = (self.passages[span][keep], self.counts[span][keep])
        return found


def search(indexes: Sequence[tuple[TermIndex, Array | None]], query: list[str], k: int) -> dict[int, float]:
    """Score the best passages of several indexes as one collection. Hidden passages affect no score."""
    lengths = [index.lengths if allowed is None else index.lengths[allowed] for index, allowed in indexes]
    total = sum(map(len, lengths))
    average = sum(int(some.sum()) for some in lengths) / max(total, 1)
    keys = hashes(sorted(set(stems(query))))
    postings = [index.postings(keys, allowed) for index, allowed in indexes]
    results: dict[int, float] = {}
    for (index, _), own in zip(indexes, postings, strict=True):
        scores = np.zeros(len(index.terms), np.float32)
        for key, (passages, counts) in own.items():
            holders = sum(len(some[key][0]) for some in postings if key in some)
            rarity = math.log(1 + (total - holders + 0.5) / (holders + 0.5))
            scores[passages] += (
                rarity * counts / (counts + _K1 * (1 - _B + _B * index.lengths[passages] / average))
            )
        matched = scores.nonzero()[0]
        top = matched[best(scores[matched], k)]
        results.update(zip(index.terms[top].tolist(), scores[top].tolist(), strict=True))
    return results

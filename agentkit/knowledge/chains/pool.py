"""The passages that one search has looked at, and how each matches the question."""

import numpy as np

from agentkit.knowledge.chains.asked import NAME_FEATURES, Asked, saturated
from agentkit.knowledge.search.arrays import best, distinct
from agentkit.knowledge.search.terms import BODY, HEADING, OPENING, PLACES, QUALIFIER, TITLE
from agentkit.knowledge.store.log import Array

WORTH, PRESENT, PHRASED, KNOWN, NAME, LEADING = range(6)
"""The ways to match a term: by BM25; at all; beside its neighbour in the question; itself or a related
word; in the title, headings or opening phrase; there or in the first sentence."""

FEATURES = 30
BY_TERMS, NAMED, BY_MEANING = 19, 22, 29

_SIEVE = 4095  # Words are first sifted by these bits of their hashes.
_NO_NAME = [0.0] * NAME_FEATURES
_MATCHING = 6  # How much BM25, as a share of the question's weight, counts beside a link's promise.


class Pool:
    """A row for each passage, in the order in which they joined.

    Attributes:
        rows: The row of each passage of the corpus, or -1.
        kinds: The weights of the terms that are written like names, and of the others.
        matches: By passage, way to match and term.
        sentences: By passage, sentence and term. What is in a title or heading is in every sentence.
        closeness: The cosine to the question, from 0 for an unrelated text.
        features: What does not depend on a chain.
    """

    def __init__(self, asked: Asked, passages: Array) -> None:
        self.asked, self._corpus = asked, asked.corpus
        self._keys, self._numbers = asked.matcher()
        self._sieve = np.zeros(_SIEVE + 1, bool)
        self._sieve[self._keys & _SIEVE] = True
        self._best = max(float(asked.scores[passages].max()), 1e-6)
        self.kinds = asked.weights * np.array([asked.marked, 1 - asked.marked])
        self.rows = np.full(len(asked.scores), -1)
        self.passages = passages = distinct(passages)
        self.rows[passages] = np.arange(len(passages))
        self.matches, self.sentences, self.vectors, self.closeness, self.features = self._read(passages)

    def __len__(self) -> int:
        return len(self.passages)

    def reach(self, passages: Array, promise: Array, most: int) -> None:
        """Take in the `most` promising of some passages. One that is listed again adds up its promise."""
        outside = self.rows[passages] < 0
        if not len(new := distinct(passages := passages[outside])):
            return
        promise = np.bincount(new.searchsorted(passages), promise[outside])
        new = np.sort(
            new[best(np.sqrt(promise) + _MATCHING / self.asked.mass * self.asked.scores[new], most)]
        )
        self.rows[new] = np.arange(len(self), len(self) + len(new))
        held = (self.passages, self.matches, self.sentences, self.vectors, self.closeness, self.features)
        self.passages, self.matches, self.sentences, self.vectors, self.closeness, self.features = map(
            np.concatenate, zip(held, (new, *self._read(new)), strict=True)
        )

    def hits(self, hashes: Array) -> tuple[Array, Array]:
        """Give the positions of the words that match the question, and the matcher's number for each."""
        at = self._sieve.take(hashes & _SIEVE).nonzero()[0]
        keys = self._keys.searchsorted(sifted := hashes[at])
        same = self._keys.take(keys, mode="clip") == sifted
        return at[same], self._numbers[keys[same]]

    def _read(self, passages: Array) -> tuple[Array, ...]:
        asked, corpus, count, terms = self.asked, self._corpus, len(passages), len(self.asked.terms)
        owners, hashes, marks = corpus.words(passages)
        at, numbers = self.hits(hashes)
        rows, own = owners[at], numbers % terms
        places = np.zeros((PLACES, count, terms), np.float32)
        places[marks[at] & PLACES - 1, rows, own] = 1
        counts = np.bincount(rows * terms + own, numbers < terms, count * terms).reshape(count, terms)
        matches = np.zeros((count, 6, terms), np.float32)
        matches[:, WORTH] = saturated(counts, corpus.lengths[passages, None])
        matches[:, PRESENT] = counts > 0
        steps, positions = at[1:] - at[:-1], asked.positions[own]
        after = ((steps == positions[1:] - positions[:-1]) & (steps < 4)).nonzero()[0]
        matches[rows[after], PHRASED, own[after]] = matches[rows[after], PHRASED, own[after + 1]] = 1
        matches[rows, KNOWN, own] = 1
        matches[:, NAME] = head = places[: QUALIFIER + 1].max(axis=0)
        sentences = np.maximum(places[BODY:], head)
        matches[:, LEADING] = sentences[0]

        sizes, scores = corpus.sizes[passages], asked.scores[passages]
        features = np.zeros((count, FEATURES), np.float32)
        features[:, :12] = (matches.reshape(-1, terms) @ self.kinds.T).reshape(count, -1)
        in_names = places[[TITLE, HEADING, OPENING]].sum(axis=2).T
        features[:, 12:15] = np.minimum(in_names / np.maximum(sizes[:, :3], 1), 1)
        features[:, 15:19] = np.log1p(sizes) / 4
        features[:, BY_TERMS] = scores / self._best
        features[:, 20] = scores / asked.mass
        features[:, 21] = (sentences @ asked.weights).max(axis=0)
        features[:, NAMED:28] = [asked.names.get(passage, _NO_NAME) for passage in passages.tolist()]
        vectors = np.zeros((count, 0), np.float32)
        if asked.vector is not None:
            vectors = corpus.vectors(passages, len(asked.vector))
            features[:, 28] = asked.closeness(vectors)
            features[:, BY_MEANING] = features[:, 28] / asked.nearest
        return matches, sentences.transpose(1, 0, 2).copy(), vectors, features[:, 28], features

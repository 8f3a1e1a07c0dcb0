"""A question as weighted terms, and the passages that its terms, its names and its vector find."""

import re
from functools import cache, lru_cache

import numpy as np

from agentkit.knowledge.chains.corpus import Corpus, Postings, low_quartile
from agentkit.knowledge.reading import english
from agentkit.knowledge.search import tokens
from agentkit.knowledge.search.arrays import best, distinct, locate
from agentkit.knowledge.search.terms import OPENING, PLACES
from agentkit.knowledge.search.words import stems, words
from agentkit.knowledge.store.log import Array

NAME_FEATURES = 6

_K1, _B = 1.2, 0.75  # BM25's usual values (Robertson and Zaragoza, 2009).
_PAIR = 0.5  # The weight of a pair, whose words count already.
_TERMS = 32  # Of a long question, only the rarest terms are matched within passages.
_NAMESAKES = 100  # A name that more passages go by points at none of them.
_IDENTIFIER = re.compile(
    r"\b(?:[a-z\d]{2,}|\d|[a-z](?=_))(?:(?:__?|[-./]|::)[a-z\d]+)+", re.ASCII | re.IGNORECASE
)
_FEW = 3
_ACRONYM = re.compile(r"\b[A-Z]{2,3}\b")
_UNRELATED = 0.1  # Below this cosine a passage that shares no word with the question is noise.


def saturated(counts: Array, lengths: Array) -> Array:
    """Give BM25's worth of a term that occurs so often in passages of these relative lengths."""
    return np.asarray(counts / (counts + (_K1 * _B * lengths + _K1 * (1 - _B))))


@cache
def _function_words() -> Array:
    return distinct(np.append(tokens.tokenise(english.FUNCTION).hashes, np.uint32(0)))


def is_function(hashes: Array) -> Array:
    """Say which words carry no meaning."""
    known = _function_words()
    return np.asarray(known.take(known.searchsorted(hashes), mode="clip") == hashes)


class Asked:
    """A question, weighed against a corpus.

    Attributes:
        terms: The hashes of its content words.
        positions: Where each term first stands.
        marked: Whether each term is written like a name.
        rarity: Of each term. `mass` is their sum, and `weights` are their shares of it.
        scores: Every passage's BM25, over terms and pairs.
        identified: For each passage that holds one of its identifiers whole, their share of the weights.
        names: For each passage whose name the question spells, the features of that.
    """

    def __init__(self, corpus: Corpus, text: str) -> None:
        self.corpus, self._text = corpus, text
        hashes, self._flags, _ = tokens.tokenise([text])
        content = ~is_function(hashes)
        if not text.isupper() and (acronyms := _ACRONYM.findall(text)):  # IT is not "it".
            content |= (hashes[:, None] == tokens.tokenise(acronyms).hashes).any(axis=1)
        content = content if content.any() else ~content
        at, beside = content.nonzero()[0], (content[1:] | content[:-1]).nonzero()[0]
        first_uses = dict(zip(hashes[at[::-1]].tolist(), at[::-1].tolist(), strict=True))
        positions = np.array([first_uses[term] for term in sorted(first_uses)], np.intp)
        terms = hashes[positions]
        pairs = tokens.pair_keys(hashes, np.append(beside, at[:-1]), np.append(beside + 1, at[1:]))
        pairs = distinct(pairs)
        found = corpus.postings(np.concatenate([terms, pairs]), corpus.count)
        rarity = corpus.rarity(found.holders) * (found.holders > 0)
        rarity[len(terms) :] *= _PAIR
        worth = rarity[found.keys] * saturated(found.counts, corpus.lengths[found.passages])
        self.scores = np.bincount(found.passages, worth, len(corpus.terms)).astype(float, copy=False)
        self.hashes, self._rarities = hashes, np.zeros(len(hashes))
        self._rarities[at] = rarity[terms.searchsorted(hashes[at])]

        keep = np.sort(best(rarity[: len(terms)], _TERMS))
        self.terms, self.positions, self.rarity = terms[keep], positions[keep], rarity[keep]
        self.marked = ((self._flags[self.positions] & tokens.NAMELIKE) * (self.positions > 0)).astype(
            np.float32
        )
        self.mass = max(float(self.rarity.sum()), 1e-6)
        self.weights = self.rarity / self.mass
        self.identified = self._identified(found, pairs, len(terms))
        self.names: dict[int, list[float]] = {}
        self.vector: Array | None = None

    def _identified(self, found: Postings, pairs: Array, first: int) -> dict[int, float]:
        shares: dict[int, float] = {}
        for identifier in set(_IDENTIFIER.findall(tokens.separated(self._text))):
            hashes = tokens.tokenise([identifier]).hashes
            own = distinct(tokens.pair_keys(hashes, np.arange(len(hashes) - 1), np.arange(1, len(hashes))))
            keys = locate(pairs, own)[1] + first
            passages, counts = np.unique(found.passages[np.isin(found.keys, keys)], return_counts=True)
            share = float(self.weights[locate(self.terms, distinct(hashes))[1]].sum())
            # Words with a hyphen are most often plain English, which many passages have.
            most = _FEW if identifier.replace("-", "").isalpha() else _NAMESAKES
            if len(keys) and (counts == len(keys)).sum() <= most:
                for passage in passages[counts == len(keys)].tolist():
                    shares[passage] = shares.get(passage, 0) + share
        return shares

    def by_terms(self, k: int) -> Array:
        """Give the `k` passages with the highest BM25."""
        top = self.scores.max()
        for share in (0.4, 0.2, 0.0):  # Sorting only those near the top is much quicker in a large corpus.
            if len(matched := (self.scores > share * top).nonzero()[0]) >= k:
                break
        return np.asarray(matched[best(self.scores[matched], k)])

    def by_meaning(self, vector: Array, k: int) -> Array:
        """Take the question's vector, and give the `k` nearest passages."""
        passages, cosines = self.corpus.nearest(vector, k)
        if len(passages) and len(self.corpus.sample):
            self.vector, self.unrelated = vector, low_quartile(self.corpus.sample @ vector)
            self.nearest = max((float(cosines[0]) - self.unrelated) / (1 - self.unrelated), 1e-3)
        return np.asarray(passages[cosines > _UNRELATED])

    def closeness(self, vectors: Array) -> Array:
        """Give passages' cosines to the question, from 0 for an unrelated text."""
        assert self.vector is not None
        return np.asarray(np.maximum(vectors @ self.vector - self.unrelated, 0) / (1 - self.unrelated))

    def by_name(self, k: int) -> Array:
        """Find the passages whose names the question spells, and give the `k` likeliest."""
        keys, starts, ends = self.corpus.names_in(np.append(self.hashes, np.uint32(0)))
        found = self.corpus.postings(keys, _NAMESAKES)
        spans = {key: (int(starts[key]), int(ends[key])) for key in set(found.keys.tolist())}
        described = {key: self._describe(key, spans, int(found.holders[key])) for key in spans}
        titles = (found.marks & PLACES - 1 < OPENING).tolist()
        for key, passage, title in zip(found.keys.tolist(), found.passages.tolist(), titles, strict=True):
            if (said := [*described[key], title])[0]:
                self.names[passage] = max(self.names.get(passage, said), said)
        ranked = sorted(self.names, key=lambda passage: -self.names[passage][0] * self.scores[passage])
        return np.array(ranked[:k], np.intp)

    def _describe(self, key: int, spans: dict[int, tuple[int, int]], holders: int) -> list[float]:
        """Give a name's rarity, and whether it is no part of a longer one, capitalised and borne by few."""
        start, end = spans[key]
        inside = any(other != key and own[0] <= start and end <= own[1] for other, own in spans.items())
        flags = [*self._flags[start : end + 1].tolist(), 0]
        cut = (flags[0] | flags[end - start]) & tokens.PAIRED
        marked = flags[0] & flags[end - start - 1] & tokens.NAMELIKE and end > 1
        rarity = sum(self._rarities[start:end].tolist())
        return [min(rarity, 3) / 2, not inside, not cut, bool(marked), 1 / holders]

    def matcher(self) -> tuple[Array, Array]:
        """Give sorted hashes, and what each stands for: a term, or past the terms, a word related to one."""
        known = {term: at for at, term in enumerate(self.terms.tolist())}
        related: dict[int, int] = {}
        for word in words(self._text):
            own, *others = _related(word)
            if own in known:
                related |= dict.fromkeys(others, known[own] + len(known))
        related |= known
        keys = sorted(related)
        return np.array(keys, np.uint32), np.array(list(map(related.__getitem__, keys)))


@lru_cache(maxsize=16_384)
def _related(word: str) -> list[int]:
    """Give the hash of a word's stem, and then of its other forms and its synonyms."""
    root = english.root(word)
    synonyms = english.thesaurus().get(root, {})
    roots = [root, *(other for other, (fit, _) in synonyms.items() if fit >= english.RELATED)]
    forms = [form for own in roots for form in (own + "or", own.rstrip("e") + "er", *_forms().get(own, ()))]
    return list(map(tokens.stem_hash, [*stems([word]), *roots, *stems(forms)]))


@cache
def _forms() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for form in english.IRREGULAR:
        found.setdefault(english.root(form), []).append(form)
    return found

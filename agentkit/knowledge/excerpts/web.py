"""Sections as sets of terms, and the names that lead from one to another."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from heapq import nlargest
from itertools import chain
from math import log

from agentkit.knowledge.excerpts.splitting import UNSPACED, Section
from agentkit.knowledge.search.words import fold, stems, words

Row = tuple[float, ...]

_STOP = frozenset(
    stems(
        words(
            "a an the of in on at to for from by with as and or is are was were be been has have had do does "
            "did it its he she his her they their this that these which who whom whose what when where how s"
        )
    )
)
_PAIRS = re.compile(f"(?=([{UNSPACED}]{{2}}))")
_COMPOUND = re.compile(r"(?<![a-z0-9])[a-z0-9]++(?:[-_./:@][a-z0-9]++)+")  # As 10.7.3.12 or pg-main.
# A word with a capital, or any in a script that has none.
_NAME = re.compile(r"[A-ZÀ-ÞΑ-ΩА-Я\u0590-\u0eff\u3041-\u30fa\u3400-\u9fff\uac00-\ud7af][\w-]+")
_SUBJECT = re.compile(r".{0,50}?(?= (?:is|was|are|were) |[(,:（，是は]|$)|")
_SEEDS = 4  # Enough for a comparison of two things and a namesake of each. It keeps the work linear.


class Web:
    """The terms of some sections, and the names that lead from one to another."""

    def __init__(self, question: str, sections: Sequence[Section]) -> None:
        self.names = [list(map(_NAME.findall, section.sentences)) for section in sections]
        self.sentences = [list(map(terms_of, section.sentences)) for section in sections]
        self.subjects = [terms_of(_subject(section)) for section in sections]
        self._titles = [terms_of(section.title) for section in sections]
        self.terms = [title.union(*own) for title, own in zip(self._titles, self.sentences, strict=True)]
        self._counts = Counter(chain.from_iterable(self.terms))
        self.asked = terms_of(question) & self._counts.keys()
        # The words that are not names tend to say what is wanted of those that are.
        self.common = self.asked - terms_of(" ".join(_NAME.findall(question[1:])))
        # Counted by sentence as well, since one long section says nothing about which words are rare.
        spread = Counter(chain.from_iterable(t & self.asked for own in self.sentences for t in own))
        total = sum(map(len, self.sentences))
        weights = {t: self._rarity(t) + log((total + 1) / (spread[t] + 0.5)) for t in self.asked}
        whole = sum(sorted(weights.values()))
        # Multiples of a power of two add up the same in any order, and a set's order differs by process.
        self._weights = {t: _exact(weight / whole) for t, weight in weights.items()}
        self.leads: dict[tuple[int, int], float] = {}  # How surely a sentence names another section.

    def share(self, terms: set[str]) -> float:
        """Give the part of the question that some of its terms make up."""
        return sum(map(self._weights.__getitem__, terms))

    def part(self, subject: set[str], terms: set[str]) -> float:
        """Give the part of a subject that is among some terms."""
        found = subject & terms
        return sum(map(self._rarity, found)) / sum(map(self._rarity, subject)) if found else 0.0

    def follow(self, seeds: list[float]) -> tuple[list[Row], dict[str, tuple[float, int]]]:
        """Give each section's ties to the best seeds, and each bridge's strength and seed.

        The ties are: a seed names its subject, they share rare names, it names a seed's subject, it holds
        words of the question that the seed lacks, and that last together with the others.
        """
        ties: list[Row] = [(0.0,) * 6] * len(seeds)
        bridges: dict[str, tuple[float, int]] = {}
        for seed in nlargest(_SEEDS, range(len(seeds)), seeds.__getitem__):
            if (weight := seeds[seed]) < 0.02:
                break
            own, subject, rest = self.sentences[seed], self.subjects[seed], self.asked - self.terms[seed]
            fit = [self.share((terms & self.asked) - subject) + 0.1 * (n == 0) for n, terms in enumerate(own)]
            most = max(fit, default=1)
            names: dict[str, tuple[float, int]] = {}
            for n in sorted(range(len(own)), key=fit.__getitem__, reverse=True)[11::-1]:
                found = terms_of(" ".join(self.names[seed][n])) - self.asked
                names |= dict.fromkeys(found, (0.5 + 0.5 * fit[n] / most, n))
            rare = {t: names[t][0] ** 2 / (c - 1) ** 0.5 for t in names if (c := self._counts[t]) > 1}
            for term, strength in rare.items():
                bridges[term] = max(bridges.get(term, (0.0, 0)), (weight * strength, seed))
            for at, terms in enumerate(self.terms):
                if at == seed:
                    continue
                lead = 0.0
                if spelled := self.subjects[at] & names.keys() - subject:
                    strength, n = max(map(names.__getitem__, spelled))
                    lead = strength * self.part(self.subjects[at], self.terms[seed]) ** 2
                    self.leads[seed, n] = max(self.leads.get((seed, n), 0), weight * lead)
                shared = sum(sorted(map(rare.__getitem__, rare.keys() & terms))[-2:]) / 2
                back, gain = self.part(subject, terms) ** 2, self.share(terms & rest) ** 0.5
                lead, shared, back = weight * lead, weight * shared, weight * back
                row = (lead, shared, back, weight * gain, gain * max(lead, shared), gain * back)
                ties[at] = tuple(map(max, ties[at], row)) if any(ties[at]) else row
        return ties, bridges

    def outright(self) -> list[list[tuple[int, int]]]:
        """Give groups of sentences that match outright: on all of the question, or on an identifier in it."""
        named = sorted(t for t in self.asked if _COMPOUND.fullmatch(t) and any(map(str.isdigit, t)))
        groups: list[list[tuple[int, int]]] = [[] for _ in range(1 + len(named))]
        for at, own in enumerate(self.sentences):
            left = self.asked - self._titles[at] - self.subjects[at]
            for group, wanted in zip(groups, [left, *(left & {term} for term in named)], strict=True):
                if wanted and wanted <= self.terms[at]:
                    group += [(at, n) for n, terms in enumerate(own) if wanted <= terms]
        return groups

    def _rarity(self, term: str) -> float:
        return _rarity(self._counts[term], len(self.terms))


@lru_cache(1024)
def _rarity(holders: int, total: int) -> float:
    return _exact(log((total + 1) / (holders + 0.5)))


def _exact(value: float) -> float:
    return (int(value * 65536) + 1) / 65536


def terms_of(text: str) -> set[str]:
    """Give the stems that carry meaning, whole identifiers, and pairs of characters in unspaced scripts."""
    chunks = text.split()
    if len(text) > 12 * len(chunks):  # JSON or text with no spaces, whose chunks will not come again.
        return set(_terms(text))
    return set(chain.from_iterable(map(_known_terms, chunks)))


def _terms(text: str) -> tuple[str, ...]:
    found = stems(words(text)) if text.isascii() else [*stems(words(fold(text))), *_PAIRS.findall(text)]
    return (*(_deed(term) for term in found if term not in _STOP), *_COMPOUND.findall(text.lower()))


def _deed(stem: str) -> str:
    """Give a doer's verb, so that "owner" meets "owned". The stemmer knows how a past tense is spelled."""
    return stems([stem[:-2] + "ed"])[0] if len(stem) > 4 and stem.endswith(("er", "or")) else stem


_known_terms = lru_cache(1 << 15)(_terms)  # Splitting and stemming were a third of all the work.


def _subject(section: Section) -> str:
    """Give what a section is about: its title with no aside, or else how it opens."""
    if section.title:
        return section.title.partition("(")[0]
    found = _SUBJECT.match("".join(section.sentences[:1]).strip())
    return found[0] if found else ""

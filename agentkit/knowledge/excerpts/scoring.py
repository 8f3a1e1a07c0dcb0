"""How likely each sentence is to be needed for a question.

The sentence with the answer often shares few words with a question of several hops. So the sections that
match the question are seeds, the names in them are bridges, and the sections that those lead to count too.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import chain
from math import exp, log
from operator import mul
from pathlib import Path

from agentkit.knowledge.excerpts.splitting import Section
from agentkit.knowledge.search.words import fold, stems, words

Row = tuple[float, ...]

WEIGHTS = Path(__file__).with_name("weights.json")  # Written by `benchmarks/context.py --fit`.
_WEIGHTS = json.loads(WEIGHTS.read_text(encoding="utf-8"))
_STOP = frozenset(
    stems(
        words(
            "a an the of in on at to for from by with as and or is are was were be been has have had do does "
            "did it its he she his her they their this that these which who whom whose what when where how s"
        )
    )
)
_PAIRS = re.compile("(?=([\u0e00-\u0eff\u3041-\u30fa\u3400-\u9fff]{2}))")  # Of scripts with no spaces.
_NAME = re.compile(r"[A-ZÀ-ÞΑ-ΩА-Я][\w-]+|[\u0590-\u0eff\u3041-\u30fa\u3400-\u9fff\uac00-\ud7af]{2,}")
_SUBJECT = re.compile(r".{0,50}?(?= (?:is|was|are|were) |[(,:（，是は]|$)|")
_ASKS_DATE = re.compile(
    r"^when|when (?:was|did|is|were|does|will)|\b(?:year|date|day|month)\b|时候|哪一?年", re.I
)
_ASKS_NUMBER = re.compile(r"how (?:many|much|long|old|far|tall|high|large|big)|\bnumber\b|多少", re.I)
_DATE = re.compile(r"(?:1\d|20)\d\d|\d:\d\d")
_NUMBER = re.compile(r"\b(?!(?:1\d|20)\d\d\b)\d")
_SEEDS = 4  # Enough for a comparison of two things and a namesake of each. It keeps the work linear.


def scores(question: str, sections: Sequence[Section], ranked: bool) -> list[list[float]]:
    """Give each sentence's log odds. `ranked` says that the sections come best first."""
    outer, inner = _WEIGHTS["ranked" if ranked else "plain"]
    return [
        [base + sum(map(mul, inner, row)) for row in rows]
        for own, rows in features(question, sections, ranked)
        for base in [sum(map(mul, outer, own))]
    ]


def features(question: str, sections: Sequence[Section], ranked: bool) -> Iterator[tuple[Row, list[Row]]]:
    """Give the features of each section, and of each of its sentences."""
    web = _Web(question, sections)
    share, asked, everywhere = web.share, web.asked, range(len(sections))
    cover = [share(terms & asked) for terms in web.terms]
    named = [web.part(subject, asked) ** 2 for subject in web.subjects]
    titled = [share(subject & asked) for subject in web.subjects]
    place = [log(1 + at) * ranked for at in everywhere]
    fits = [6 * cover[at] + 2.5 * named[at] + 3 * titled[at] - place[at] for at in everywhere]
    best = max(fits)
    seeds = [exp(fit - best) for fit in fits]
    near, bridges = web.follow(seeds)
    reached = [max(row[0], row[1] / 2) * (0.5 + row[3]) for row in near]
    far, _ = web.follow(reached)
    rest = asked - web.terms[fits.index(best)]
    date, number = bool(_ASKS_DATE.search(question)), bool(_ASKS_NUMBER.search(question))
    for at, section in enumerate(sections):
        direct = [share(terms & asked) for terms in web.sentences[at]]
        most, subject = max(direct, default=0) or 1, web.subjects[at]
        rows: list[Row] = []
        for n, (text, terms) in enumerate(zip(section.sentences, web.sentences[at], strict=True)):
            hits = terms & asked
            rows.append(
                (
                    direct[n],
                    direct[n] / most,
                    share(hits - subject) ** 0.5,
                    share(hits & web.common),
                    share(hits & rest) ** 0.5,
                    direct[n - 1] if n else 0,
                    max([bridges[t][0] for t in terms & bridges.keys() if bridges[t][1] != at], default=0),
                    web.leads.get((at, n), 0),
                    n == 0,
                    (n == 0) * reached[at],
                    log(1 + min(n, 8)),
                    date and bool(_DATE.search(text)),
                    number and bool(_NUMBER.search(text)),
                    0 if date or number else log(1 + min(len(_NAME.findall(text)), 12)),
                    log(1 + min(len(terms), 40)),
                )
            )
        either = log(0.01 + max(seeds[at], reached[at]))
        yield (cover[at], named[at], titled[at], place[at], seeds[at], either, *near[at], *far[at]), rows


class _Web:
    """The terms of some sections, and the names that lead from one to another."""

    def __init__(self, question: str, sections: Sequence[Section]) -> None:
        self._sections = sections
        self.sentences = [list(map(_terms, section.sentences)) for section in sections]
        self.subjects = [_terms(_subject(section)) for section in sections]
        self.terms = [_terms(s.title).union(*own) for s, own in zip(sections, self.sentences, strict=True)]
        self._counts = Counter(chain.from_iterable(self.terms))
        self.asked = _terms(question) & self._counts.keys()
        self.common = self.asked - _names(question[1:])  # These tend to say what is wanted of the names.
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
        """Give each section's ties to the best seeds, and each bridge's strength and seed."""
        ties: list[Row] = [(0.0,) * 6] * len(seeds)
        bridges: dict[str, tuple[float, int]] = {}
        for seed in nlargest(_SEEDS, range(len(seeds)), seeds.__getitem__):
            if (weight := seeds[seed]) < 0.02:
                break
            own, subject, rest = self.sentences[seed], self.subjects[seed], self.asked - self.terms[seed]
            fit = [self.share((terms & self.asked) - subject) + 0.1 * (n == 0) for n, terms in enumerate(own)]
            most = max(fit, default=1)
            names: dict[str, tuple[float, int]] = {}
            for n in nlargest(12, range(len(own)), fit.__getitem__)[::-1]:
                found = _names(self._sections[seed].sentences[n]) - self.asked
                names |= dict.fromkeys(found, (0.5 + 0.5 * fit[n] / most, n))
            rare = {t: names[t][0] / (c - 1) for t in names if (c := self._counts[t]) > 1}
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
                shared = sum(nlargest(2, map(rare.__getitem__, terms & rare.keys()))) / 2
                back, gain = self.part(subject, terms) ** 2, self.share(terms & rest) ** 0.5
                row = (lead, shared, back, gain, gain * max(lead, shared), gain * back)
                ties[at] = tuple(map(max, ties[at], [weight * value for value in row]))
        return ties, bridges

    def _rarity(self, term: str) -> float:
        return _exact(log((len(self.terms) + 1) / (self._counts[term] + 0.5)))


def _exact(value: float) -> float:
    return (int(value * 65536) + 1) / 65536


def _terms(text: str) -> set[str]:
    if text.isascii():
        return set(stems(words(text))) - _STOP
    return {*stems(words(fold(text))), *_PAIRS.findall(text)} - _STOP


def _names(text: str) -> set[str]:
    return _terms(" ".join(_NAME.findall(text)))


def _subject(section: Section) -> str:
    """Give what a section is about: its title with no aside, or else how it opens."""
    found = _SUBJECT.match((section.title or "".join(section.sentences[:1])).strip())
    return (found[0] if found else "") or section.title

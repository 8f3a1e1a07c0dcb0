"""How likely each sentence is to be needed for a question.

The sentence with the answer often shares few words with a question of several hops. So the sections that
match the question are seeds, the names in them are bridges, and the sections that those lead to count too.
"""

import json
import re
from collections.abc import Iterator, Sequence
from math import exp, log
from operator import mul
from pathlib import Path

from agentkit.knowledge.excerpts.splitting import CODE, Section, leads
from agentkit.knowledge.excerpts.web import Row, Web, terms_of

WEIGHTS = Path(__file__).with_name("weights.json")  # Written by `benchmarks/fit_excerpts.py`.
_WEIGHTS = json.loads(WEIGHTS.read_text(encoding="utf-8"))
_ASKS_DATE = re.compile(
    r"^when|when (?:was|did|is|were|does|will)|\b(?:year|date|day|month)\b|时候|哪一?年", re.I
)
_ASKS_NUMBER = re.compile(r"how (?:many|much|long|old|far|tall|high|large|big)|\bnumber\b|多少", re.I)
_ASKS_WHO = re.compile(r"\bwho(?:m|se)?\b|\bname\b", re.I)
_FOCUS = re.compile(
    r"\b(?:what|which|who|how many|where|when)(?: (?:is|was|are|were|the))* (\w+(?: \w+)?)", re.I
)
_PERSON = re.compile(r"[A-Z](?<=[a-z,] .)[a-z]+ [A-Z][a-z]")
_DATE = re.compile(r"[0-9](?:(?<=1)\d{3}|(?<=2)0\d\d|:\d\d)")
_NUMBER = re.compile(r"\b(?!(?:1\d|20)\d\d\b)\d")
_SURE = 3  # Log odds above the best, which is more than any sentence's length counts against it.
_LONG, _PART = 24, 4  # Sentences in a section that is too long to have one subject, and in each part of it.


def scores(question: str, sections: Sequence[Section], ranked: bool) -> list[float]:
    """Give each sentence's log odds, by a small network. `ranked` says that the sections come best first."""
    network = _WEIGHTS["ranked" if ranked else "plain"]
    parts, place = _parts(sections, ranked)
    web = Web(question, parts)
    if not web.asked:  # With no word to go on, the start is the best guess, and an output's end the next.
        total = sum(map(len, web.sentences))
        return [-10 * (n if ranked else min(n, 2 * (total - n) - 1.5)) for n in range(total)]
    found: dict[tuple[int, int], float] = {}
    for at, (own, rows) in enumerate(_features(question, parts, place, web, ranked)):
        bases = [sum(map(mul, weights, own)) for weights in network["section"]]
        direct, *hidden = zip(bases, network["sentence"], network["out"], strict=True)  # Linear, then ReLU.
        for n, row in enumerate(rows):
            score = direct[0] + sum(map(mul, direct[1], row))
            for base, weights, out in hidden:
                if (value := base + sum(map(mul, weights, row))) > 0:
                    score += out * value
            found[at, n] = score
    # Whatever the network has learned about position, an outright match comes first.
    top = max(found.values())
    for sure in {max(group, key=found.__getitem__) for group in web.outright() if group}:
        found[sure] = top + _SURE
    return list(found.values())


def features(question: str, sections: Sequence[Section], ranked: bool) -> Iterator[tuple[Row, list[Row]]]:
    """Give the features of each section, and of each of its sentences. A long one counts as several."""
    parts, place = _parts(sections, ranked)
    return _features(question, parts, place, Web(question, parts), ranked) if parts else iter(())


def _parts(sections: Sequence[Section], ranked: bool) -> tuple[list[Section], list[float]]:
    """Give sections as they are scored, and their ranks. A sentence has the words of its heading too."""
    parts, place = [], []
    for at, (label, title, own, score) in enumerate(sections):
        above = leads(own)
        texts = [" ".join([text, *(own[lead] for lead in above.get(n, ()))]) for n, text in enumerate(own)]
        step = _PART if len(texts) > _LONG else _LONG
        for start in range(0, len(texts), step):
            parts.append(Section(label, title, texts[start : start + step], score))
            place.append(log(1 + min(at, 20)) * ranked)
    return parts, place


def _features(
    question: str, sections: Sequence[Section], place: list[float], web: Web, ranked: bool
) -> Iterator[tuple[Row, list[Row]]]:
    share, asked, everywhere = web.share, web.asked, range(len(sections))
    # How much of the question a section holds, of its subject the question names, and the reverse.
    cover = [share(terms & asked) for terms in web.terms]
    named = [web.part(subject, asked) ** 2 for subject in web.subjects]
    titled = [share(subject & asked) for subject in web.subjects]
    fits = [6 * cover[at] + 2.5 * named[at] + 3 * titled[at] - place[at] for at in everywhere]
    best = max(fits)  # A rough first guess, set by hand. The network corrects it.
    seeds = [exp(fit - best) for fit in fits]
    near, bridges = web.follow(seeds)
    reached = [max(lead, shared / 2) * (0.5 + gain) for lead, shared, _, gain, *_ in near]
    far, _ = web.follow(reached)
    bridged = set(bridges)
    rest = asked - web.terms[fits.index(best)]  # What the best seed leaves for a later hop.
    who = bool(_ASKS_WHO.search(question))
    nameless = share(web.common) ** 2  # Such questions tend to be asked of manuals, where position says less.
    choice = " or " in question
    focus = terms_of(" ".join(_FOCUS.findall(question))) & web.common
    date, number = bool(_ASKS_DATE.search(question)), bool(_ASKS_NUMBER.search(question))
    for at, section in enumerate(sections):
        direct = [share(terms & asked) for terms in web.sentences[at]]
        most, subject = max(direct, default=0) or 1, web.subjects[at]
        rows: list[Row] = []
        for n, (text, terms) in enumerate(zip(section.sentences, web.sentences[at], strict=True)):
            hits = terms & asked
            # The strongest names that this sentence shares with a seed.
            ties = sorted([bridges[term] for term in bridged & terms if bridges[term][1] != at])[-3:]
            tie = sum([strength for strength, _ in ties]) / 3
            beyond, unmet = (share(hits - subject) ** 0.5, share(hits & rest) ** 0.5) if hits else (0, 0)
            rows.append(
                (
                    direct[n],
                    direct[n] / most,
                    beyond,
                    share(hits & web.common),
                    unmet,
                    direct[n - 1] if n else 0,
                    ties[-1][0] if ties else 0,
                    web.leads.get((at, n), 0),
                    tie,
                    len(hits & focus) / (len(focus) or 1),
                    tie * unmet,
                    seeds[at] * beyond,
                    bool(who and _PERSON.search(text)),
                    n == 0,
                    (n == 0) * reached[at],
                    log(1 + min(n, 8)),
                    date and bool(_DATE.search(text)),
                    number and bool(_NUMBER.search(text)),
                    0 if date or number else log(1 + min(len(web.names[at][n]), 12)),
                    log(1 + min(len(terms), 40)),
                    nameless * direct[n] / most,
                    nameless * (n == 0),
                    bool(CODE.search(text)),
                )
            )
        either = log(0.01 + max(seeds[at], reached[at]))
        size = log(1 + min(len(rows), 12))
        searched = (section.score, log(0.01 + section.score) * ranked)
        match = (cover[at], named[at], titled[at], place[at], seeds[at], either, size, most * any(direct))
        yield (1, *match, date, who, choice, *near[at], *far[at], *searched, nameless), rows

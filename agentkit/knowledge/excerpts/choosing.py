"""Spending a budget on the sentences that are worth the most."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from math import log

from agentkit.knowledge.excerpts import splitting
from agentkit.knowledge.excerpts.basket import GAP, Basket, Place
from agentkit.knowledge.excerpts.oddities import odd_blocks, odd_lines
from agentkit.knowledge.excerpts.scoring import scores
from agentkit.knowledge.excerpts.splitting import CODE, Section
from agentkit.knowledge.excerpts.web import terms_of
from agentkit.knowledge.search.words import fold
from agentkit.knowledge.store.outline import TABLE_RULE

_MARKS = re.compile(rf"{TABLE_RULE.pattern}|{re.escape(GAP)}\s*")  # Text may have been shortened before.
_THRIFT = 0.85  # How much a sentence's length counts against it. From 0.7 to 1 did alike in tuning.
_SCORED = 200_000  # Characters, a tenth of a second. Of more, only the likeliest blocks are scored.
_WHOLE = 0.9  # Of a text. A code block that is this much of it is its content, and the rest only a frame.
_NEAR = 6  # Lines on each side: a small record, or a short function.
_SCRAP = 12  # Characters. A shorter part of a sentence says nothing.


def excerpt(text: str, question: str, budget: int, count: Callable[[str], int]) -> str:
    """Give the parts of a text that bear most on a question, in their order and with gaps marked."""
    block = max(CODE.finditer(text), key=lambda found: len(found[0]), default=None)
    if block and (listing := len(block[0]) >= _WHOLE * len(text)):
        if count(block[0]) + 3 * count(f"{GAP}\n") <= budget:
            return text if count(text) <= budget else block[0]
        # Without its fences, part of a listing does not pass for a whole one.
        text = text[: block.start()] + splitting.unfenced(block) + text[block.end() :]
    split = splitting.listing if block and listing else splitting.sections
    sections = split(_likeliest(text, question, max(_SCORED, 8 * budget)))
    kept = choose(question, sections, budget, count, ranked=False)
    return _lines(kept, gaps=True) if any(kept) else GAP * (count(GAP) <= budget)


def choose(
    question: str,
    sections: Sequence[Section],
    budget: int,
    count: Callable[[str], int],
    *,
    ranked: bool,
    tries: int = 4,
) -> list[str]:
    """Give what is kept of each section, which may be nothing. Each takes a line of the budget.

    If the best sentence is alone over the budget, it is made smaller, in at most some `tries`.
    """
    sections = list(map(splitting.unheaded, sections))
    basket = Basket(sections, count, 0 if ranked else count(GAP) + 1)
    if not (order := _order(question, sections, basket, ranked)):
        return [""] * len(sections)
    at, n = order[0]
    if (excess := basket.spent + basket.cost(order[0]) - budget) > 0 and tries:
        smaller = [*sections[:at], _smaller(sections[at], n, excess, count, ranked), *sections[at + 1 :]]
        if smaller[at] != sections[at]:
            return choose(question, smaller, budget, count, ranked=ranked, tries=tries - 1)
    basket.fill(order[:1], budget)
    basket.fill(order, budget // 2, misses=1)
    if ranked:
        # Search chose each of these for a reason that words may not show, so each gets a say if all can.
        best = [place for at, place in {p[0]: p for p in reversed(order)}.items() if at not in basket.kept]
        if _all_fit(map(basket.cost, best), budget - basket.spent):
            basket.fill(best, budget)
    else:
        places = sorted(order)
        texts = [sections[at].label * (n == 0) + sections[at].sentences[n] for at, n in places]
        odd = [places[at] for at in odd_lines(texts)]
        basket.fill(odd[:1], budget)
        for wanted in (_around(places, texts, order[0]), odd and [places[-1], *odd]):
            basket.fill(wanted, min(budget, basket.spent + budget // 5))
    basket.fill(order, budget)
    # Text can take more tokens than its parts did.
    while basket.taken and count(_lines(basket.texts(), gaps=not ranked)) > budget - ranked:
        basket.put_back()
    return basket.texts()


def _order(question: str, sections: Sequence[Section], basket: Basket, ranked: bool) -> list[Place]:
    """Give the sentences, best first. A heading is none of them: it comes with what lies under it."""
    places = [(at, n) for at, section in enumerate(sections) for n in range(len(section.sentences))]
    headings = {(at, n) for at, leads in enumerate(basket.leads) for own in leads.values() for n in own}
    worth = {
        (at, n): score - _THRIFT * log(min(len(sections[at].sentences[n]), 500) + 40)  # 40 for its marks.
        for (at, n), score in zip(places, scores(question, sections, ranked), strict=True)
        if (at, n) not in headings and not _MARKS.fullmatch(sections[at].sentences[n])
    }
    return sorted(worth, key=worth.__getitem__, reverse=True)


def _around(places: list[Place], texts: list[str], best: Place) -> list[Place]:
    """Give the lines next to the best one, nearest first, if the text is in lines: a record spans several."""
    middle = places.index(best)
    near = range(max(middle - _NEAR, 0), min(middle + _NEAR + 1, len(places)))
    lines = [at for at in near if places[at][0] == best[0]]
    if not all(texts[at].rstrip(" ").endswith("\n") for at in lines[:-1]):
        return []
    return [places[at] for at in sorted(lines, key=lambda at: (abs(at - middle), -at))]


def _smaller(section: Section, n: int, excess: int, count: Callable[[str], int], ranked: bool) -> Section:
    """Cut up a sentence that is over the budget, or else give up its headings. A code block is not cut."""
    before, text, after = section.sentences[:n], section.sentences[n], section.sentences[n + 1 :]
    size = int(len(text) * (1 - (excess + 2 * count(f" {GAP}")) / max(count(text), 1)))
    if size >= _SCRAP or CODE.search(text):
        return section._replace(sentences=[*before, *splitting.windows(text, max(size, _SCRAP)), *after])
    label = section.label * ranked  # Evidence cannot do without its id.
    alone = [GAP] * bool(before or label != section.label) + [text] + [GAP] * bool(after)
    return section._replace(label=label, sentences=alone)


def _lines(kept: list[str], gaps: bool) -> str:
    return "\n".join(line for full, run in groupby(kept, bool) for line in (run if full else [GAP] * gaps))


def _likeliest(text: str, question: str, size: int) -> str:
    """Give the blocks that hold the rarest words, chiefly the question's, with the gaps marked."""
    if len(text) <= size:
        return text
    blocks = splitting.blocks(text)
    folded, worth = list(map(fold, blocks)), [0.0] * len(blocks)
    for term in sorted(terms_of(question), key=lambda term: (-len(term), term))[:32]:
        stem = term.removesuffix("i")  # As "city" is stemmed.
        holders = [at for at, block in enumerate(folded) if stem in block]
        for at in holders:
            worth[at] += log(len(blocks) / len(holders))
    most = len(blocks) * size // len(text)
    best = sorted(range(len(blocks)), key=worth.__getitem__, reverse=True)[: most - most // 8]
    chosen = {0, len(blocks) - 1, *best, *odd_blocks(blocks)[: most // 8]}
    runs = groupby(range(len(blocks)), chosen.__contains__)
    edge = "\n\n" if "\n\n" in text else "\n"  # One long table stays one, under its header.
    return edge.join("".join(blocks[at] for at in run).strip("\n") if kept else GAP for kept, run in runs)


def _all_fit(costs: Iterable[int], budget: int) -> bool:
    return all((budget := budget - cost) >= 0 for cost in costs)

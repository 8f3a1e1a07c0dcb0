"""Spending a budget on the sentences that are worth the most."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from itertools import groupby
from math import log

from agentkit.knowledge.excerpts import splitting
from agentkit.knowledge.excerpts.scoring import scores
from agentkit.knowledge.excerpts.splitting import Section
from agentkit.knowledge.excerpts.web import terms_of
from agentkit.knowledge.search.words import fold

GAP = "[…]"
_THRIFT = 0.85  # How much a sentence's length counts against it. From 0.7 to 1 did alike in tuning.
_SCORED = 200_000  # Characters, a tenth of a second. Of more, only the likeliest blocks are scored.
_MISSES = 30  # Sentences that did not fit, after which the budget counts as spent.
_Place = tuple[int, int]  # A section, and a sentence in it.


def excerpt(text: str, question: str, budget: int, count: Callable[[str], int]) -> str:
    """Give the parts of a text that bear most on a question, in their order and with gaps marked."""
    parts = _likeliest(text, question, max(_SCORED, 8 * budget))
    sections = [s for part in parts for s in (splitting.sections(part) if part else [Section("", "", [])])]
    kept = choose(question, sections, budget, count, ranked=False)
    lines = ["\n".join(run) if full else GAP for full, run in groupby(kept, bool)]
    return "\n".join(lines) if any(kept) else GAP * (count(GAP) <= budget)


def choose(
    question: str, sections: Sequence[Section], budget: int, count: Callable[[str], int], *, ranked: bool
) -> list[str]:
    """Give what is kept of each section, which may be nothing. Each takes a line of the budget."""
    places = [(at, n) for at, section in enumerate(sections) for n in range(len(section.sentences))]
    worth = {
        (at, n): score - _THRIFT * log(min(len(sections[at].sentences[n]), 500) + 40)  # 40 for its marks.
        for (at, n), score in zip(places, scores(question, sections, ranked), strict=True)
    }
    order = sorted(worth, key=worth.__getitem__, reverse=True)
    basket = _Basket(sections, count, 0 if ranked else count(GAP) + 1)
    basket.fill(order, budget // 2, misses=1)
    if ranked:
        # Search chose each of these for a reason that words may not show, so each gets a say if all can.
        best = [place for at, place in {p[0]: p for p in reversed(order)}.items() if at not in basket.kept]
        if _all_fit(map(basket.cost, best), budget - basket.spent):
            basket.fill(best, budget)
    basket.fill(order, budget)
    while True:
        kept = [_joined(section, basket.kept.get(at, ())) for at, section in enumerate(sections)]
        # Text can take more tokens than its parts did.
        lines = [
            line for full, run in groupby(kept, bool) for line in (run if full else [GAP] * (not ranked))
        ]
        if not basket.taken or count("\n".join(lines)) <= budget - ranked:
            return kept
        at, n = basket.taken.pop()
        basket.kept[at].remove(n)


def _likeliest(text: str, question: str, size: int) -> list[str]:
    """Give runs of the blocks that hold the question's rarest words, with an empty text for each gap."""
    if len(text) <= size:
        return [text]
    blocks = splitting.blocks(text)
    folded, worth = list(map(fold, blocks)), [0.0] * len(blocks)
    for term in sorted(terms_of(question), key=lambda term: (-len(term), term))[:32]:
        stem = term.removesuffix("i")  # As "city" is stemmed.
        holders = [at for at, block in enumerate(folded) if stem in block]
        for at in holders:
            worth[at] += log(len(blocks) / len(holders))
    best = sorted(range(len(blocks)), key=worth.__getitem__, reverse=True)[: len(blocks) * size // len(text)]
    runs = groupby(range(len(blocks)), {0, *best}.__contains__)
    return ["".join(blocks[at] for at in run) if kept else "" for kept, run in runs]


class _Basket:
    def __init__(self, sections: Sequence[Section], count: Callable[[str], int], apart: int) -> None:
        self._sections, self._size, self._apart = sections, cache(count), apart
        self._gap = count(f" {GAP}")
        self._said: set[tuple[str, str]] = set()
        self.kept: dict[int, set[int]] = {}
        self.taken: list[_Place] = []
        self.spent = apart

    def cost(self, place: _Place) -> int:
        """Give what a sentence would add, with the label and the gap marks that it brings or saves."""
        at, n = place
        label, _, sentences, _ = self._sections[at]
        kept = self.kept.get(at, ())
        gaps = (n > 0 and n - 1 not in kept) + (n + 1 < len(sentences) and n + 1 not in kept)
        size = self._size(" " + sentences[n].removesuffix(" "))  # A token takes in the space before it.
        if kept:
            return size + (gaps - 1) * self._gap
        return size + gaps * self._gap + self._size(label.rstrip(" ")) + 1 + self._apart

    def fill(self, places: Iterable[_Place], budget: int, misses: int = _MISSES) -> None:
        """Take each sentence that fits, but none twice on one subject."""
        for at, n in places:
            section = self._sections[at]
            if (saying := (section.title, section.sentences[n].strip())) in self._said:
                continue
            if self.spent + (cost := self.cost((at, n))) <= budget:
                self.spent += cost
                self.kept.setdefault(at, set()).add(n)
                self.taken.append((at, n))
                self._said.add(saying)
            elif (misses := misses - 1) == 0:
                return


def _all_fit(costs: Iterable[int], budget: int) -> bool:
    return all((budget := budget - cost) >= 0 for cost in costs)


def _joined(section: Section, kept: Collection[int]) -> str:
    if not kept:
        return ""
    runs = groupby(enumerate(section.sentences), lambda sentence: sentence[0] in kept)
    parts = ["".join(text for _, text in run) if keep else GAP for keep, run in runs]
    text = section.label + parts[0]
    for part in parts[1:]:
        text += part if text[-1].isspace() else f" {part}"
    return text.rstrip()

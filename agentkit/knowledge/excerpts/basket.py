"""The sentences chosen so far, and what they cost."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from itertools import groupby

from agentkit.knowledge.excerpts.splitting import Section, leads

GAP = "[…]"
_MISSES = 30  # Sentences that did not fit, after which the budget counts as spent.

Place = tuple[int, int]  # A section, and a sentence in it.


class Basket:
    """Takes sentences within a budget. `apart` is what it costs to set one section off from the next."""

    def __init__(self, sections: Sequence[Section], count: Callable[[str], int], apart: int) -> None:
        self._sections, self._size, self._apart = sections, cache(count), apart
        self._gap = count(f" {GAP}")
        self._said: set[tuple[str, ...]] = set()
        self.leads = [leads(section.sentences) for section in sections]
        self.kept: dict[int, set[int]] = {}
        self.taken: list[tuple[int, set[int]]] = []
        self.spent = apart

    def cost(self, place: Place) -> int:
        """Give what a sentence would add, with the label, heading and gap marks that it brings or saves."""
        at = place[0]
        label, _, sentences, _ = self._sections[at]
        kept, new = self.kept.get(at, set()), self._brought(place)
        cost = 0 if kept else self._size(label.rstrip(" ")) + 1 + self._apart + self._gap
        for n in new:
            gaps = n > 0 and n - 1 not in kept and n - 1 not in new
            gaps_after = n + 1 < len(sentences) and n + 1 not in kept
            # A token takes in the space before it.
            cost += self._size(" " + sentences[n].removesuffix(" ")) + (gaps + gaps_after - 1) * self._gap
        return cost

    def fill(self, places: Iterable[Place], budget: int, misses: int = _MISSES) -> None:
        """Take each sentence that fits, but none twice on one subject."""
        for at, n in places:
            _, title, sentences, _ = self._sections[at]
            saying = (title, *(sentences[own].strip() for own in (*self.leads[at].get(n, ()), n)))
            if saying in self._said:
                continue
            if self.spent + (cost := self.cost((at, n))) <= budget:
                self.spent += cost
                self.taken.append((at, new := self._brought((at, n))))
                self.kept.setdefault(at, set()).update(new)
                self._said.add(saying)
            elif (misses := misses - 1) == 0:
                return

    def put_back(self) -> None:
        """Undo the last choice."""
        at, own = self.taken.pop()
        self.kept[at] -= own

    def texts(self) -> list[str]:
        """Give what is kept of each section."""
        return [_joined(section, self.kept.get(at, ())) for at, section in enumerate(self._sections)]

    def _brought(self, place: Place) -> set[int]:
        at, n = place
        return {n, *self.leads[at].get(n, ())} - self.kept.get(at, set())


def _joined(section: Section, kept: Collection[int]) -> str:
    if not kept:
        return ""
    text = section.label
    for keep, run in groupby(enumerate(section.sentences), lambda sentence: sentence[0] in kept):
        part = "".join(own for _, own in run)
        if keep:
            text += part
        else:
            lines = part.endswith("\n") and text[-1:] in "\n"
            text += " " * (text != section.label and not text[-1].isspace()) + GAP + ("\n" if lines else " ")
    return text.rstrip()

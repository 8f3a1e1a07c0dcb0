"""What stands out in text that mostly repeats itself, as the one error in a log does."""

import string
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from math import log
from statistics import median

_SPACED = str.maketrans(string.punctuation, " " * len(string.punctuation))
_FEWEST = 12  # Texts. Fewer show no pattern.
_REPETITIVE = 0.35  # The median rarity of a text's words, from 0 to 1. Sentences of prose have about a half.
_ODD = 0.08  # Above that median: one new word in a line of twelve.


def odd_lines(texts: Sequence[str]) -> list[int]:
    """Give the places of the texts that are unlike the rest, the oddest first and one of each kind."""
    if len(texts) < _FEWEST:
        return []
    kinds, rarity = _rarities(texts)
    means = {kind: sum(sorted(map(rarity.__getitem__, kind))) / (len(kind) or 1) for kind in set(kinds)}
    if (usual := median(map(means.__getitem__, kinds))) > _REPETITIVE:
        return []
    firsts = {kind: at for at, kind in reversed(list(enumerate(kinds))) if means[kind] > usual + _ODD}
    return sorted(firsts.values(), key=lambda at: (-means[kinds[at]], at))


def odd_blocks(texts: Sequence[str]) -> list[int]:
    """Give the places of all these long texts, those with the rarest words first."""
    kinds, rarity = _rarities(texts)
    return sorted(range(len(texts)), key=lambda at: -sum(sorted(rarity[word] ** 2 for word in kinds[at])))


def _rarities(texts: Sequence[str]) -> tuple[list[frozenset[str]], dict[str, float]]:
    """Give each text's words, less the numbers and ids that differ in every line, and each word's rarity."""
    kinds = [frozenset(filter(str.isalpha, set(text.translate(_SPACED).split()))) for text in texts]
    holders = Counter(chain.from_iterable(kinds))
    return kinds, {word: 1 - log(count) / log(len(texts) + 1) for word, count in holders.items()}

"""Finding terms by their whole name, by one word of it, or by their id."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from agentkit.knowledge.search.arrays import hashes, spread
from agentkit.knowledge.search.words import words
from agentkit.knowledge.store.log import Array

LONGEST = 24  # Words in the longest name that a question can mention.
_LONGEST_PARTED = 8  # Longer text is a description, and a word of it is not a partial name.
_BLOCK = 50_000


def bare(word: str) -> str:
    """Drop a plural ending, so that "pilots" finds `pilot`."""
    if len(word) < 4 or word[-1] != "s" or word[-2] == "s":
        return word
    return word[:-3] + "y" if word.endswith("ies") and len(word) > 4 else word[:-1]


def name_key(folded: Iterable[str]) -> str:
    """Give the key of a whole name."""
    return " ".join(map(bare, folded))


def word_key(word: str) -> str:
    """Give the key of the longer names that hold a word."""
    return "~" + bare(word)


def id_key(identity: str) -> str:
    """Give the key of an entity's id."""
    return "#" + identity


@dataclass(frozen=True)
class NameIndex:
    """Sorted hashes of keys, beside the terms that they lead to."""

    keys: Array
    terms: Array

    @classmethod
    def build(cls, names: Iterable[tuple[int, str]], ids: Iterable[tuple[int, str]]) -> Self:
        """Index terms by name and by id."""

        def entries() -> Iterable[tuple[int, str]]:
            for term, name in names:
                parts = list(map(bare, words(name)))
                yield term, " ".join(parts)
                if 1 < len(parts) <= _LONGEST_PARTED:
                    for part in set(parts):
                        yield term, "~" + part
            for term, identity in ids:
                yield term, id_key(identity)

        remaining, blocks = iter(entries()), [(np.zeros(0, np.uint64), np.zeros(0, np.int32))]
        while block := list(islice(remaining, _BLOCK)):
            blocks.append((hashes(key for _, key in block), np.array([term for term, _ in block], np.int32)))
        keys, terms = map(np.concatenate, zip(*blocks, strict=True))
        order = keys.argsort(kind="stable")
        return cls(keys[order], terms[order])


def find(indexes: Sequence[NameIndex], keys: Iterable[str], most: int) -> tuple[Array, Array]:
    """Give up to `most` terms from each index for each key: the key's position, and the term."""
    hashed, found = hashes(keys), []
    for index in indexes:
        starts = index.keys.searchsorted(hashed)
        owners, positions = spread(
            starts, np.minimum(index.keys.searchsorted(hashed, "right") - starts, most)
        )
        found.append((owners, index.terms[positions].astype(np.int64)))
    owners, terms = found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
    return owners, terms

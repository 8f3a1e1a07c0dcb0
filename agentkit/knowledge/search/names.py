"""Finding terms by their words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from agentkit.knowledge.search.arrays import hashes, spread
from agentkit.knowledge.search.words import words
from agentkit.knowledge.store.log import Array

LONGEST = 24  # Words in the longest name that a question can mention.


@dataclass(frozen=True)
class NameIndex:
    """The sorted hashes of folded names, beside the terms that bear them."""

    keys: Array
    terms: Array

    @classmethod
    def build(cls, terms: Array, names: Sequence[str]) -> Self:
        """Index `names[i]` as a name of `terms[i]`."""
        keys = hashes(" ".join(words(name)) for name in names)
        order = keys.argsort(kind="stable")
        return cls(keys[order], terms[order].astype(np.int32))

    def find(self, keys: Array, most: int) -> tuple[Array, Array]:
        """Give up to `most` terms for each hashed name: the index of the name, and the term."""
        starts = self.keys.searchsorted(keys)
        owners, positions = spread(starts, np.minimum(self.keys.searchsorted(keys, "right") - starts, most))
        return owners, self.terms[positions]

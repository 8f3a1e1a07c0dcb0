"""Putting any encoder's cosines on the scale that the reader's weights were fitted to."""

from collections.abc import Callable, Sequence

import numpy as np

from agentkit.knowledge.store.log import Array

UNRELATED = 0.3  # The default encoder's cosine for any two words.
_CROWDED = 0.5  # Below this, an encoder read as well as the default with no correction.
_WORDS = "river salary painted engine cousin winter bought kitchen verdict tall orbit music"


class Spread:
    """Some encoders crowd all texts around one direction. This takes away the excess of it."""

    def __init__(self, embed: Callable[[Sequence[str]], Array]) -> None:
        vectors = embed(_WORDS.split())
        usual = float((vectors @ vectors.T)[np.triu_indices(len(vectors), 1)].mean())
        self._stretch, self._excess = 1.0, None
        if _CROWDED < usual < 1:
            self._stretch = (1 - UNRELATED) / (1 - usual)
            self._excess = vectors.mean(axis=0) * (1 - np.sqrt(UNRELATED / usual / self._stretch))

    def vectors(self, vectors: Array) -> Array:
        """Give unit vectors as far apart as the default encoder's."""
        if self._excess is None:
            return vectors
        moved = vectors - self._excess.astype(np.float32)
        return np.asarray(moved / np.linalg.norm(moved, axis=-1, keepdims=True))

    def cosine(self, cosine: float) -> float:
        """Give the cosine that the default encoder would give texts as alike."""
        return cosine if self._excess is None else 1 - (1 - cosine) * self._stretch

"""What kind of thing lies at the end of each hop: as declared, or else as the data suggests."""

from collections.abc import Callable, Sequence

import numpy as np

from agentkit.knowledge.graph.schema import Profile
from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.labels import Label
from agentkit.knowledge.store.log import Array

Embed = Callable[[Sequence[str]], Array]

INDUCED = (0.9, 0.7, 0.6, *[0.5] * 7)
"""The fit of the nearest category to some untyped entities, and of the next few."""

_PEOPLE = "Marie Curie, Nelson Mandela, John Adams, Akira Kurosawa, Frida Kahlo, Mary Shelley, Ravi Shankar"
_THINGS = "The Long Road, Northern Lights, Blue River, General Motors, Buenos Aires, Green Tea, First Aid"
_PERSONAL = 0.17  # How far names must lie from those things towards those people.


class Kinds(dict[str, Array]):
    """For a singular noun, the share of each hop's ends that it describes."""

    def __init__(self, profile: Profile) -> None:
        self.nothing = np.zeros(len(profile.hops), np.float32)
        self.declared: dict[str, set[int]] = {}
        for term, name in profile.type_names.items():
            for word in english.kind_names(name):
                self.declared.setdefault(english.singular(word), set()).add(term)
        for hop, types in enumerate(profile.types):
            for name, share in types.items():
                self._add(hop, english.kind_names(name), share)
        for hop, word in profile.name_words:
            if not profile.types[hop] and word not in english.FUNCTION:
                self._add(hop, english.kind_names(word), INDUCED[0])
        for hop in (profile.dates > 0.9).nonzero()[0].tolist():
            self._add(hop, ("date", "year", "time", "day"), INDUCED[0])

    def of(self, word: str) -> Array:
        """Give a word's fit at the end of each hop."""
        return self.get(english.singular(word), self.nothing)

    def induce(
        self, profile: Profile, labels: Sequence[Label], names: Sequence[Array | None], embed: Embed
    ) -> None:
        """Give ends the categories nearest to their names, their types and the relations that they have."""
        categories = english.categories()
        vectors = embed([f"a list of {' or '.join(words[:2])}s".replace("_", " ") for words in categories])
        vectors = _unit(vectors - vectors.mean(axis=0))
        relations = embed([label.text for label in labels])
        person = _unit(embed(_PEOPLE.split(", ")).mean(axis=0) - embed(_THINGS.split(", ")).mean(axis=0))
        heads = [english.singular(label.words[-1]) for label in labels]
        # Hops that arrive at the same entities pool their names, and so agree on a kind.
        centroids = np.array([0 * person if centroid is None else centroid for centroid in names])
        same = profile.follows[:, np.arange(len(names)) ^ 1]
        same = (same > 0.5) & (same.T > 0.25) | np.eye(len(names), dtype=bool)
        pooled, shares = (
            _unit(same @ centroids),
            same @ profile.follows[:, ::2] / same.sum(axis=1, keepdims=True),
        )
        for hop, centroid in enumerate(names):
            if centroid is None or max(profile.dates[hop], profile.numbers[hop]) > 0.5:
                continue
            label = labels[hop // 2]
            if centroid @ person > _PERSONAL:
                if len(profile.types[hop]) < 2:
                    self._add(hop, categories[0], INDUCED[0])
            elif profile.types[hop] or not (label.is_noun and label.subject_leads == bool(hop & 1)):
                own = (shares[hop] > 0.25).nonzero()[0]
                declared = embed(list(profile.types[hop])).mean(axis=0) if profile.types[hop] else 0
                nearness = vectors @ (pooled[hop] + _unit(relations[own].sum(axis=0)) + declared)
                # What has a `country` is not one, however near the word lies.
                had = {heads[relation] for relation in own if labels[relation].is_noun}
                nearest = (categories[at] for at in (-nearness).argsort())
                fitting = (words for words in nearest if had.isdisjoint(map(english.singular, words)))
                for share, category in zip(INDUCED, fitting, strict=False):
                    # A declared type keeps its word to itself.
                    self._add(
                        hop, [word for word in category if english.singular(word) not in self.declared], share
                    )

    def _add(self, hop: int, names: Sequence[str], share: float) -> None:
        for name in names:
            shares = self.setdefault(english.singular(name), self.nothing.copy())
            shares[hop] = max(shares[hop], share)


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9))

"""How well a word fits each hop of one graph, as a relation and as the type of what the hop reaches."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from agentkit.knowledge.graph.schema import Profile
from agentkit.knowledge.retrieval import english
from agentkit.knowledge.retrieval.kinds import Embed, Kinds
from agentkit.knowledge.retrieval.labels import Label
from agentkit.knowledge.store.log import Array

SAME, SYNONYM, RELATED = 1.0, 0.875, 0.625
"""The fit of a word with the same root, with the same meaning, and with a related one."""

_UNRELATED, _ALIKE = 0.35, 0.9  # Cosines of single words: typical of any two, and of near synonyms.
_BEST_GUESS = 0.8  # The encoder puts opposites close together, so it never fits as well as a synonym.
_KEPT_WORDS = 20_000


class Fit(NamedTuple):
    """One word against every hop."""

    relation: Array
    swapped: Array  # True where the word names the relation from its other end, as `child` does `parent`.
    kind: Array  # The share of each hop's ends that the word is the type of.
    covers: dict[int, set[str]]  # By relation, the words of its name that this word stands for.


class Vocabulary:
    """Word fits for one profile. With `embed`, words also fit by meaning and untyped entities get a kind."""

    def __init__(
        self, profile: Profile, embed: Embed | None = None, centroids: Sequence[Array | None] = ()
    ) -> None:
        self.profile = profile
        self.labels = [Label.of(name) for name in profile.relations]
        self._fits: dict[str, Fit] = {}
        self._by_root: dict[str, list[tuple[int, str, float]]] = {}
        for relation, label in enumerate(self.labels):
            for words, strength in ((label.context, RELATED), (label.words, SAME)):
                for word in words:
                    self._by_root.setdefault(english.root(word), []).append((relation, word, strength))
        self.kinds = Kinds(profile)
        if embed:
            self._vectors = embed([" ".join(label.words) for label in self.labels])
            self.kinds.induce(profile, self.labels, centroids, embed)

    @cached_property
    def toward_lead(self) -> Array:
        """For each hop, 1 if it arrives at the relation's doer or role, and -1 if it leaves it."""
        return np.array(
            [sign * (-1 if label.subject_leads else 1) for label in self.labels for sign in (1, -1)]
        )

    @cached_property
    def two_way(self) -> Array:
        """For each hop, whether one entity can be at either end, so that only wording tells the direction."""
        chained = self.profile.follows.diagonal() > 0.1
        return np.asarray((chained[::2] | chained[1::2]).repeat(2))

    @cached_property
    def asked_by(self) -> dict[str, Array]:
        """For `who`, `when` and `where`, how well each hop's ends answer it, from -1 to 1."""
        profile = self.profile
        nothing = np.zeros(len(profile.hops), np.float32)
        value = np.maximum(profile.dates, profile.numbers)
        person = self.kinds.of("person")
        place = np.max([self.kinds.of(word) for word in english.PLACE_WORDS], axis=0)
        for relation, label in enumerate(self.labels):
            if english.PLACE_WORDS.intersection(label.words) or label.preposition in ("in", "at", "from"):
                place[2 * relation] = 1
            if label.preposition == "by":
                place[2 * relation] = -1
        known = np.max([nothing, *self.kinds.values()], axis=0)
        return {
            "who": np.where(value > 0.5, -1, np.where(person > 0.3, 1, -0.4 * known)),
            "when": 2 * profile.dates - 1,
            "where": np.where(value > 0.5, -1, np.where(place != 0, place, -person)),
        }

    def touched(self, word: str) -> list[tuple[int, str, float, bool]]:
        """List the relations that a word names: each with the word of its name, the fit, and if swapped."""
        root = english.root(word)
        others = [(root, SAME, False)]
        others += [
            (r, SYNONYM if same else RELATED, swap)
            for r, (same, swap) in english.thesaurus().get(root, {}).items()
        ]
        if root not in self._by_root and english.is_agent_noun(word):
            # A compound such as `songwriter` or `coauthor` is a kind of its last part.
            others += [
                (english.root(word[cut:]), SYNONYM if cut > 3 else RELATED, False)
                for cut in range(2, len(word) - 4)
            ]
        return [
            (relation, own, min(strength, fit), swapped)
            for other, fit, swapped in others
            for relation, own, strength in self._by_root.get(other, ())
        ]

    def fits(self, words: Sequence[str], embed: Embed | None = None) -> list[Fit]:
        """Give each word's fit. Only words that are new, and that name nothing outright, are encoded."""
        found = {word: self._fits.get(word) for word in words}
        if new := {word: self._spelled(word) for word, fit in found.items() if fit is None}:
            vague = [word for word, fit in new.items() if max(fit.relation.max(), fit.kind.max()) < RELATED]
            if embed and vague:
                for word, cosines in zip(vague, embed(vague) @ self._vectors.T, strict=True):
                    guess = np.clip((cosines - _UNRELATED) / (_ALIKE - _UNRELATED), 0, _BEST_GUESS)
                    np.maximum(new[word].relation, guess.repeat(2), out=new[word].relation)
            if len(self._fits) > _KEPT_WORDS:
                self._fits.clear()
            self._fits.update(new)
        return [found[word] or new[word] for word in words]

    def _spelled(self, word: str) -> Fit:
        size = len(self.profile.hops)
        kind = self.kinds.of(word).copy()
        fit = Fit(np.zeros(size, np.float32), np.zeros(size, bool), kind, {})
        for relation, own, strength, swapped in self.touched(word):
            if strength > fit.relation[2 * relation]:
                fit.relation[2 * relation : 2 * relation + 2] = strength
                fit.swapped[2 * relation : 2 * relation + 2] = swapped
            if strength >= SYNONYM:
                fit.covers.setdefault(relation, set()).add(own)
                label = self.labels[relation]
                if english.is_agent_noun(word) or (
                    label.is_noun and english.singular(word) == english.singular(label.words[-1])
                ):
                    # Whatever is the `country` of something is a country, wherever else it is met.
                    away = 2 * relation + (label.subject_leads == swapped)
                    shares = self.profile.follows[:, away]
                    np.maximum(kind, np.where(shares > 0.6, np.sqrt(shares), 0), out=kind)
        return fit

    def names_something(self, word: str) -> bool:
        """Say whether a word is part of the graph's own vocabulary, and so less likely to be a name."""
        return english.root(word) in self._by_root or english.singular(word) in self.kinds

    def is_relation_word(self, word: str) -> bool:
        """Say whether a word that is usually filler, such as `name`, is all of some relation's name."""
        return any(len(self.labels[r].words) == 1 for r, _, _ in self._by_root.get(english.root(word), ()))

    def coverage(self, fits: Sequence[Fit]) -> Array:
        """For each hop, the share of its relation's name that these words stand for."""
        shares = np.zeros(len(self.profile.hops), np.float32)
        for relation in {relation for fit in fits for relation in fit.covers}:
            shares[2 * relation : 2 * relation + 2] = 1 - len(self.unsaid(relation, fits)) / len(
                self.labels[relation].words
            )
        return shares

    def unsaid(self, relation: int, fits: Sequence[Fit]) -> set[str]:
        """Give the words of a relation's name that none of these words stands for."""
        return set(self.labels[relation].words).difference(*(fit.covers.get(relation, ()) for fit in fits))

    @cached_property
    def nouns(self) -> Array:
        """For each hop, whether its relation is named by a noun."""
        return np.array([label.is_noun for label in self.labels], bool).repeat(2)

    def with_preposition(self, word: str) -> Array | float:
        """For each hop, whether its relation's name ends in this preposition."""
        return self._prepositions == word if word in english.PREPOSITIONS and word != "by" else 0.0

    @cached_property
    def _prepositions(self) -> Array:
        return np.array([label.preposition for label in self.labels]).repeat(2)

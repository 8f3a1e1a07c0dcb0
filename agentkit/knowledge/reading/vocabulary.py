"""How well a word fits each hop of one graph, as a relation and as the type of what the hop reaches."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from agentkit.knowledge.graph.schema import Profile
from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.english import DISTANT, RELATED, SAME, SYNONYM, Adjective
from agentkit.knowledge.reading.kinds import Embed, Kinds
from agentkit.knowledge.reading.labels import Label
from agentkit.knowledge.reading.spread import UNRELATED, Spread
from agentkit.knowledge.search.words import is_unspaced
from agentkit.knowledge.store.log import Array

_ALIKE = 0.9  # The cosine of near synonyms.
_BEST_GUESS = 0.75  # The encoder puts opposites close together, so it never fits as well as a synonym.
_KEPT_WORDS = 20_000


class Fit(NamedTuple):
    """One word against every hop."""

    word: str
    relation: Array
    sides: Array  # -1 where the word names the relation from its other end, as `child` does `parent`.
    kind: Array  # The share of each hop's ends that the word is the type of.
    covers: dict[int, set[str]]  # By relation, the words of its name that this word stands for.
    types: set[int]  # The declared types that it names.
    roles: set[int]  # The hops that whatever it names must have: a `director` has directed something.
    is_noun: bool
    guessed: bool  # Whether only the encoder gave it any fit.


class Vocabulary:
    """Word fits for one profile. With `embed`, words also fit by meaning and untyped entities get a kind."""

    def __init__(
        self, profile: Profile, embed: Embed | None = None, centroids: Sequence[Array | None] = ()
    ) -> None:
        self.profile = profile
        self.labels = [
            Label.of(name, profile.descriptions.get(at, "")) for at, name in enumerate(profile.relations)
        ]
        self.kinds = Kinds(profile)
        self.nothing = self.kinds.nothing
        self.values = np.maximum.reduce([profile.dates, profile.numbers, profile.flags])
        # Named by a noun that has no doer, so that "released in 1995" gives `release_year` no direction.
        nouns = [own.is_noun and not english.is_agent_noun(own.words[-1]) for own in self.labels]
        self.nouns = np.array(nouns, bool).repeat(2)
        # 1 for a hop that arrives at its relation's doer or role, and -1 for one that leaves it.
        self.toward_lead = np.array(
            [side * (-1 if own.subject_leads else 1) for own in self.labels for side in (1, -1)]
        )
        self.mutual = np.array(
            [not english.MUTUAL.isdisjoint(own.words) for own in self.labels], bool
        ).repeat(2)
        self.active = np.array([own.subject_leads and not own.is_noun for own in self.labels], bool).repeat(2)
        self._prepositions = np.array([label.preposition for label in self.labels]).repeat(2)
        self._fits: dict[str, Fit] = {}
        self._by_root: dict[str, list[tuple[int, str, float]]] = {}
        for relation, label in enumerate(self.labels):
            for words, strength in (
                (label.context, RELATED),
                (label.described, SYNONYM),
                (label.words, SAME),
            ):
                for word in words:
                    self._by_root.setdefault(english.root(word), []).append((relation, word, strength))
        if embed:
            self.spread = spread = Spread(embed)
            self._vectors = spread.vectors(embed([label.text for label in self.labels]))
            names = [None if centroid is None else spread.vectors(centroid) for centroid in centroids]
            self.kinds.induce(profile, self.labels, names, lambda texts: spread.vectors(embed(texts)))

    @cached_property
    def by_spelling(self) -> "Vocabulary":
        """The same, kinds and all, for a reader with no encoder, whose poorer fits must stay apart."""
        twin = copy(self)
        twin._fits = {}
        return twin

    @cached_property
    def two_way(self) -> Array:
        """For each hop, whether one entity can be at either end, so that only wording tells the direction."""
        chained = self.profile.follows.diagonal() > 0.04
        # A verb with only a few facts has not shown that its two ends differ.
        unproven = [
            not own.is_noun and own.preposition != "by" and len(ends) < 3
            for own, ends in zip(self.labels, self.profile.ends[::2], strict=True)
        ]
        unproven &= (self.values[::2] < 0.5) & (np.array([len(ends) for ends in self.profile.ends[1::2]]) < 3)
        return np.asarray((chained[::2] | chained[1::2] | unproven).repeat(2))

    def as_verb(self, word: str) -> Array:
        """For each hop, what using a word as a verb does to the direction that its relation's name suggests.

        A name such as `mentors` or `owes` that was taken for a noun turns round, and `hit` is in doubt.
        """
        signs = self.nothing + 1
        for relation, own, _ in self._by_root.get(english.root(word), ()):
            label = self.labels[relation]
            if (
                label.is_noun
                and not label.preposition
                and self.two_way[2 * relation]
                and own == label.words[-1]
            ):
                if own.endswith("s") and word in (own, own[:-1], own[:-2]):
                    signs[2 * relation : 2 * relation + 2] = -1
                elif not english.is_agent_noun(own):
                    signs[2 * relation : 2 * relation + 2] = 0
        return signs

    def flag(self, words: Sequence[str]) -> tuple[int, int] | None:
        """Find a yes-or-no relation that the first of these words name: its hop, and how many words."""
        for relation, _, fit, _ in self.touched(words[0]):
            if fit >= SYNONYM and self.profile.flags[2 * relation] > 0.9:
                name = list(map(english.root, self.labels[relation].words))
                for size in range(len(name), len(words) + 1):
                    if [english.root(word) for word in words[:size] if word not in english.FUNCTION][
                        -len(name) :
                    ] == name:
                        return 2 * relation, size
        return None

    @cached_property
    def uniform(self) -> Array:
        """For each hop, whether its ends have much the same relations, and so are one kind of thing."""
        shares = self.profile.follows[:, ::2] * (self.profile.follows[:, ::2] > 0.1)
        shares[np.arange(1, len(shares), 2), np.arange(len(shares) // 2)] = 0  # They all have the way back.
        return np.asarray((shares**2).sum(axis=1) >= 0.6 * shares.sum(axis=1))

    @cached_property
    def people(self) -> Array:
        """For each hop, whether it arrives at people."""
        return np.asarray(self.kinds.of("person") > 0.6)

    @cached_property
    def asked_by(self) -> dict[str, Array]:
        """For each kind of answer, how well each hop's ends give it, from -1 to 1."""
        profile, value = self.profile, self.values > 0.5
        place = np.max([self.kinds.of(word) for word in english.PLACE_WORDS], axis=0)
        for relation, label in enumerate(self.labels):
            if english.PLACE_WORDS.intersection(label.words) or label.preposition in ("in", "at", "from"):
                place[2 * relation] = 1
            if label.preposition == "by":
                place[2 * relation] = -1
        known = np.max([self.nothing, *self.kinds.values()], axis=0)
        declared = np.array(list(map(bool, profile.types)))
        amounts = (profile.numbers > 0.5) & (profile.dates < 0.9)
        return {
            "who": np.where(value, -1, np.where(self.people, 1, -0.4 * known)),
            "when": 2 * profile.dates - 1,
            "where": np.where(
                value, -1, np.where(place != 0, place, np.minimum(-1.0 * self.people, -0.3 * declared))
            ),
            "number": 2.0 * amounts - 1,
            "count": 1.0 * amounts - (profile.dates > 0.9),
        }

    def touched(self, word: str) -> list[tuple[int, str, float, bool]]:
        """List the relations that a word names: each with the word of its name, the fit, and if swapped."""
        root = english.root(word)
        related = english.thesaurus().get(root, {}).items()
        others = [
            (root, SAME, False),
            *((other, *relation) for other, relation in related),
        ]
        if is_unspaced(word):
            others = [(character, SAME if len(word) > 1 else RELATED, False) for character in word]
        elif (adjective := english.adjectives().get(word)) and not adjective[1]:
            others += [
                (english.root(n.lstrip("~-")), RELATED if "~" in n else SYNONYM, False)
                for n in adjective[0].nouns
            ]
        elif word.startswith("birth") and len(word) > 7:
            others.append((english.root(word[5:].replace("day", "date")), SYNONYM, False))
        elif root not in self._by_root and (english.is_agent_noun(word) or word.endswith(("mate", "mates"))):
            # A `songwriter` is a kind of writer, and a `teammate` shares a team.
            others += [
                (english.root(word[cut:]), SYNONYM if cut > 3 or word[:cut] == "co" else DISTANT, False)
                for cut in range(2, len(word) - 4)
            ]
            others += [(english.root(word.rstrip("s").removesuffix("mate")), SYNONYM, False)]
        return [
            (relation, own, min(strength, fit), swapped)
            for other, fit, swapped in others
            for relation, own, strength in self._by_root.get(other, ())
        ]

    def fits(self, words: Sequence[str], embed: Embed | None = None) -> list[Fit]:
        """Give each word's fit. Only words that are new, and that name nothing outright, are encoded."""
        found = {word: self._fits.get(word) for word in words}
        if new := {word: self._spelled(word) for word, fit in found.items() if fit is None}:
            vague = [word for word, fit in new.items() if max(fit.relation.max(), fit.kind.max()) < SYNONYM]
            if embed and vague:
                vectors = self.spread.vectors(embed([word.replace("_", " ") for word in vague]))
                for word, cosines in zip(vague, vectors @ self._vectors.T, strict=True):
                    guess = np.clip((cosines - UNRELATED) / (_ALIKE - UNRELATED), 0, _BEST_GUESS)
                    guess = guess if new[word].guessed else np.minimum(guess, DISTANT)
                    np.maximum(new[word].relation, guess.repeat(2), out=new[word].relation)
            if len(self._fits) > _KEPT_WORDS:
                self._fits.clear()
            self._fits.update(new)
        return [found[word] or new[word] for word in words]

    def _spelled(self, word: str) -> Fit:
        fits, sides, kind = self.nothing.copy(), self.nothing + 1, self.kinds.of(word).copy()
        covers: dict[int, set[str]] = {}
        types, roles = self.kinds.declared.get(english.singular(word), set()), set()
        is_noun = english.is_agent_noun(word) or english.is_patient_noun(word)
        for relation, own, strength, swapped in self.touched(word):
            label, both = self.labels[relation], slice(2 * relation, 2 * relation + 2)
            if strength > fits[2 * relation]:
                fits[both], sides[both] = strength, -1 if swapped else 1
            if strength >= SYNONYM:
                covers.setdefault(relation, set()).update(label.words if own in label.described else [own])
                heads = label.is_noun and english.singular(word) == english.singular(label.words[-1])
                is_noun |= heads
                doer = english.is_agent_noun(word) and (
                    not label.is_noun or english.is_agent_noun(label.words[-1])
                )
                if (heads or doer) and not types:
                    # Whatever is the `country` of something is a country, wherever else it is met.
                    roles.add(
                        away := 2 * relation
                        + (label.subject_leads == (swapped != english.is_patient_noun(word)))
                    )
                    shares = self.profile.follows[:, away]
                    np.maximum(kind, np.where(shares > 0.15, np.sqrt(shares), 0), out=kind)
        return Fit(
            word,
            fits,
            sides,
            kind,
            covers,
            types,
            roles,
            is_noun or bool(types),
            not (fits.any() or kind.any()),
        )

    def measured(self, adjective: Adjective) -> tuple[Array, Array]:
        """Give how well each hop fits what an adjective measures, and -1 where it runs the other way."""
        fits, signs = self.nothing.copy(), self.nothing + 1
        for noun in adjective.nouns:
            for relation, _, strength, _ in self.touched(noun.lstrip("~-")):
                if noun[0] == "-" and strength < SYNONYM:
                    continue
                if (strength := min(strength, RELATED if "~" in noun else SAME)) > fits[2 * relation]:
                    fits[2 * relation], signs[2 * relation] = strength, -1 if noun[0] == "-" else 1
        return fits, signs

    def coverage(self, fits: Sequence[Fit]) -> Array:
        """For each hop, the share of its relation's name that these words stand for."""
        shares = self.nothing.copy()
        for relation in {relation for fit in fits for relation in fit.covers}:
            shares[2 * relation : 2 * relation + 2] = 1 - len(self._unsaid(relation, fits)) / len(
                self.labels[relation].words
            )
        return shares

    def is_said(self, relation: int, fits: Sequence[Fit]) -> bool:
        """Say whether these words leave out of a relation's name only what does not change its meaning.

        "Rent" is `monthly_rent` if no other relation has the word. "Population" is no `population_density`.
        """
        label, unsaid = self.labels[relation], self._unsaid(relation, fits)
        said = [at for at, word in enumerate(label.words) if word not in unsaid]
        rivals = {
            other
            for at in said
            for other, _, fit in self._by_root[english.root(label.words[at])]
            if fit == SAME
        }
        verb = bool(said) and (
            english.is_past(first := label.words[said[0]])
            or (first.endswith("s") and english.root(first) in english.verbs())
        )
        for at, word in enumerate(label.words):
            harmless = rivals == {relation} and (
                verb or at < max(said) or english.is_plural(word) or word == "size"
            )
            if (
                word in unsaid
                and word not in english.VALUE_WORDS
                and (word in english.QUALIFIERS or not harmless)
            ):
                return False
        return True

    def _unsaid(self, relation: int, fits: Sequence[Fit]) -> set[str]:
        return set(self.labels[relation].words).difference(*(fit.covers.get(relation, ()) for fit in fits))

    def with_preposition(self, word: str) -> Array | float:
        """For each hop, whether its relation's name ends in this preposition."""
        return self._prepositions == word if word in english.PREPOSITIONS and word != "by" else 0.0

    def is_kind(self, word: str) -> bool:
        """Say whether a word names a kind of thing, here or anywhere."""
        return english.singular(word) in self.kinds or len(english.kind_names(word)) > 1

    def names_something(self, word: str) -> bool:
        """Say whether a word is part of the graph's own vocabulary, and so less likely to be a name."""
        return english.root(word) in self._by_root or english.singular(word) in self.kinds

    def knows(self, word: str) -> bool:
        """Say whether a word is ordinary English to the reader, and so no misspelt name."""
        lists = (english.adjectives(), english.NEGATIONS, ("how", "many", "than", "or", "before", "after"))
        root = english.root(word)
        return (
            any(word in own for own in lists)
            or root in english.thesaurus()
            or root in english.verbs()
            or self.names_something(word)
        )

    def names_alone(self, word: str) -> bool:
        """Say whether a word that is usually filler, such as `name`, is a type or a whole relation."""
        own = [relation for relation, _, strength, _ in self.touched(word) if strength >= SYNONYM]
        return english.singular(word) in self.kinds.declared or any(
            len(self.labels[r].words) == 1 for r in own
        )

    def starts_a_name(self, word: str, following: str) -> bool:
        """Say whether a word such as `top` or `total` is here part of a relation's name."""
        labels = [
            self.labels[relation].words
            for relation, own, _ in self._by_root.get(english.root(word), ())
            if own == word
        ]
        continued = {own for _, own, _, _ in self.touched(following)} if following else set()
        return any(len(words) == 1 or not continued.isdisjoint(words) for words in labels)

    def is_amount(self, word: str) -> bool:
        """Say whether a word names a relation whose values are numbers."""
        return any(
            self.values[2 * relation] > 0.5 for relation, _, fit, _ in self.touched(word) if fit >= SYNONYM
        )

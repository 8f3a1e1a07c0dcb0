"""What teaching adds to the reader: weights from a question's words to the hops of its path."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.frames import Frame
from agentkit.knowledge.reading.vocabulary import Vocabulary
from agentkit.knowledge.store.log import Array

ROLES = ("first", "middle", "last", "length", "any")
_FAMILIAR = 0.7  # The share of a question's word pairs that lessons must have had.


def template(frame: Frame) -> list[str]:
    """Give a question's words, with each name and modifier as one mark."""
    wording = frame.wording
    marks = dict.fromkeys(range(wording.start, wording.end), "<start>")
    for modifier in frame.modifiers:
        marks |= dict.fromkeys(modifier.positions, f"<{modifier.kind}>")
    words = [marks.get(at, word) for at, word in enumerate(wording.question.words)]
    return [word for at, word in enumerate(words) if at not in marks or marks.get(at - 1) != word]


def grams(words: list[str]) -> list[str]:
    """Give the runs of one to three words, and the whole. A function word alone says nothing."""
    padded = ["^", *words, "$"]
    runs = (" ".join(padded[at : at + size]) for size in (2, 3) for at in range(len(padded) - size + 1))
    return list(
        dict.fromkeys([*(word for word in words if word not in english.FUNCTION), *runs, " ".join(padded)])
    )


def hop_name(vocabulary: Vocabulary, hop: int) -> str:
    """Name a hop in a way that outlasts any change to the data."""
    return "^" * (hop & 1) + vocabulary.profile.relations[hop // 2]


def features(
    frame: Frame, hops: list[int], vocabulary: Vocabulary, alone: str | None = None
) -> Iterator[tuple[str, str]]:
    """Give the pairs of some words and a part of a path that have a weight.

    A strange word counts as a name for any hop. It is also learned `alone`, to carry to other wordings.
    """
    names = [hop_name(vocabulary, hop) for hop in hops]
    yield from product(
        strange_words(frame) & {alone} if alone else strange_words(frame), {f"any {name}" for name in names}
    )
    if not alone:
        roles = {"first": names[:1], "middle": names[1:-1], "last": names[-1:], "length": [str(len(hops))]}
        yield from product(
            grams(template(frame)), [f"{role} {name}" for role, own in roles.items() for name in own]
        )


def strange_words(frame: Frame) -> set[str]:
    """Give the words that name nothing in the graph, marked to keep them apart from runs of words."""
    return {
        f"?{fit.word}"
        for cue in frame.wording.cues
        for fit in cue.fits
        if not fit.covers and not fit.kind.any()
    }


class Lesson(NamedTuple):
    """The summed weights of one question's words: a row for each role, a column for each hop or length."""

    weights: Array

    @property
    def promise(self) -> Array:
        """How much each hop is favoured, on the scale of a word's fit."""
        return np.asarray(np.clip(self.weights[[0, 1, 2, 4], :-4].max(axis=0) / 4, 0, 1))

    @property
    def nothing(self) -> float:
        """What the reading that gives no answer gains."""
        return float(self.weights[3, -4])

    def bonus(self, hops: Array) -> Array:
        """Give what each path gains."""
        length = (hops >= 0).sum(axis=1)
        first, middle, last, lengths, anywhere = self.weights
        ends = first[hops[:, 0]] + last[hops[np.arange(len(hops)), length - 1]]
        fresh = np.column_stack(
            [(hops[:, :at] != hops[:, at, None]).all(axis=1) for at in range(hops.shape[1])]
        )
        ends += (anywhere[hops] * fresh).sum(axis=1)
        return np.asarray(ends + middle[hops[:, 1]] * (length > 2) + lengths[-length])


class Taught:
    """Stored as JSON: `weights` by run of words and part of a path, and each taught template's path."""

    def __init__(self, stored: dict[str, Any]) -> None:
        self.stored = stored
        self._arrays: tuple[Vocabulary, dict[str, Array]] | None = None

    def about(self, frame: Frame, vocabulary: Vocabulary) -> Lesson | None:
        """Give what the lessons say about a wording.

        An unfamiliar wording is left alone, except for taught words that mean nothing to the reader.
        """
        known, words = self.stored["weights"], template(frame)
        runs = grams(words)
        pairs = [run in known for run in runs if run.count(" ") == 1]
        if sum(pairs) < _FAMILIAR * len(pairs) or not all(run in known for run in runs if " " not in run):
            runs = []
        found = [
            self._array(run, vocabulary) for run in [*runs, *sorted(strange_words(frame))] if run in known
        ]
        return Lesson(np.sum(found, axis=0)) if found else None

    def path_of(self, frame: Frame) -> list[str] | None:
        """Give the path that this very wording was taught to mean."""
        path: list[str] | None = self.stored["templates"].get(" ".join(template(frame)))
        return path

    def _array(self, run: str, vocabulary: Vocabulary) -> Array:
        if not (held := self._arrays) or held[0] is not vocabulary:
            held = self._arrays = (vocabulary, {})
        if run not in held[1]:
            size, weights = len(vocabulary.nothing), self.stored["weights"][run]
            names = [*(hop_name(vocabulary, hop) for hop in range(size)), "0", "3", "2", "1"]
            held[1][run] = np.array(
                [[weights.get(f"{role} {name}", 0) for name in names] for role in ROLES], np.float32
            )
        return held[1][run]

"""Scoring relation paths against a question's cues.

Each hop and each modifier takes at most one cue. A path's score is that of its best such alignment, plus
what the path is worth whatever the alignment. All alignments of all paths are scored as one array.
"""

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.attaching import NEVER, Attaching, Options, cue_scores
from agentkit.knowledge.reading.cues import Cue
from agentkit.knowledge.reading.frames import Frame
from agentkit.knowledge.reading.paths import MOST_HOPS, Paths
from agentkit.knowledge.reading.vocabulary import Vocabulary
from agentkit.knowledge.reading.weights import WEIGHTS, Features, Scores
from agentkit.knowledge.store.log import Array


class Attachment(NamedTuple):
    """Where a modifier applies: after `position` hops, through `hop`, which `cue` names."""

    position: int
    hop: int
    cue: int


class Alignment(NamedTuple):
    """The cue of each hop, which is `len(cues)` for none, and the place of each modifier."""

    cues: list[int]
    attachments: list[Attachment]


class _Shape(NamedTuple):
    """Masks over each path's hops, and each path's last hop."""

    real: Array  # Neither padding nor the first hop of a virtual path.
    back: Array  # Reverses the hop before it.
    ending: Array
    last: Array

    @classmethod
    def of(cls, hops: Array, virtual: bool) -> "_Shape":
        present, back = hops >= 0, np.zeros(hops.shape, bool)
        back[:, 1:] = hops[:, 1:] == hops[:, :-1] ^ 1
        ending = np.arange(MOST_HOPS) == (present.sum(axis=1) - 1)[:, None]
        return cls(present & (np.arange(MOST_HOPS) >= virtual), back, ending, hops[ending])


class PathScores:
    """`total[p]` is the score of path `p`."""

    def __init__(self, paths: Paths, frame: Frame, options: list[Options], vocabulary: Vocabulary) -> None:
        wording = frame.wording
        self._paths, self._frame, self._vocabulary = paths, frame, vocabulary
        self._shape = shape = _Shape.of(paths.hops, frame.virtual)
        span = (wording.start, wording.end)
        # In these, the last row is "no cue", and the last column, which -1 selects, is "no hop".
        self._named, self.agreement, self._relations, self._kinds = cue_scores(wording, span, vocabulary)
        self._aside, self._path = self._score_aside(), self._score_path()
        self._bare, self._placed = self._score_slots()
        slots = self._slots()

        marks = tuple(at for at, cue in enumerate(wording.cues) if not cue.fits)
        self._choices, self._inversions, self._free = _alignments(len(wording.cues), marks)
        first, second, third = (slots[self._choices[:, at], :, at] for at in range(MOST_HOPS))
        # Word order matters most where the hops could be taken in another order.
        swappable = vocabulary.profile.follows[paths.hops[:, 1:], paths.hops[:, :-1]] > 0.1
        self._commutes: Any = (swappable & shape.real[:, 1:] & shape.real[:, :-1] & ~shape.back[:, 1:]).any(
            axis=1
        )
        disorder = WEIGHTS["inversion"] + WEIGHTS["free_inversion"] * self._commutes
        totals = first + second + third + self._inversions[:, None] * disorder
        self._attaching = [Attaching(own, paths, frame, vocabulary) for own in options]
        self._offers = [own.by_cue - self._aside.total for own in self._attaching]
        for offer in self._offers:
            totals += np.maximum.reduce([row + self._free[:, at, None] for at, row in enumerate(offer)])
        self._chosen = totals.argmax(axis=0)
        self.total = self._path.total + self._aside.total.sum(axis=0) + totals.max(axis=0)

    def _by_cue(self, test: Callable[[Cue], bool]) -> Array:
        return np.array([[test(cue)] for cue in self._frame.wording.cues] + [[False]])

    def _score_aside(self) -> Scores:
        """Score each cue on each path if it takes no hop: it may name a type, or repeat a relation."""
        frame, wording, hops, kinds = self._frame, self._frame.wording, self._paths.hops, self._kinds
        along = kinds[:, hops].max(axis=2)
        at_start = 0.0 if frame.virtual else kinds[:, hops[:, 0] ^ 1]
        beside = self._by_cue(lambda cue: wording.start - 1 in cue.positions or wording.end in cue.positions)
        starts = (at_start > along) | (beside & (at_start > 0))
        along = np.where(starts, 0, along)
        return Scores(
            along.shape,
            kind_aside=along,
            kind_aside_named=along * self._relations.max(axis=1, keepdims=True),
            kind_at_start=starts * at_start,
            kind_beside_start=beside * at_start,
            relation_aside=self._relations[:, hops[:, frame.virtual :]].max(axis=2) * (along == 0),
            sharing_aside=self._by_cue(lambda cue: cue.sharing) * self._shape.back.any(axis=1),
            step_aside=self._by_cue(wording.is_step),
        )

    def _score_path(self) -> Scores:
        """Score what does not depend on the alignment."""
        wording, vocabulary, hops, shape = (
            self._frame.wording,
            self._vocabulary,
            self._paths.hops,
            self._shape,
        )
        length, onward = shape.real.sum(axis=1), hops[:, 1:] >= 0
        scores = Scores(
            (len(hops),),
            hop=length,
            third_hop=length == MOST_HOPS,
            ghost=self._paths.ghosts,
            doubling_back=shape.back.sum(axis=1),
            rare_step=(np.log(vocabulary.profile.follows[hops[:, :-1], hops[:, 1:]] + 0.02) * onward).sum(
                axis=1
            ),
            through_value=(vocabulary.values[hops[:, :-1]] * onward).sum(axis=1),
        )
        if wording.asks in vocabulary.asked_by:
            scores.add(**{f"asks_{wording.asks}": vocabulary.asked_by[wording.asks][shape.last]})
        if wording.focus is not None:
            fits, kind = wording.cues[wording.focus].fits, self._kinds[wording.focus, shape.last]
            scores.add(focus_kind=kind, focus_other_type=bool(fits[-1].types) * (kind == 0))
            if fits[0].guessed and wording.asks in ("", "count"):
                place = vocabulary.asked_by["where"][shape.last] * (fits[0].word in english.PLACE_WORDS)
                scores.add(unknown_focus_value=vocabulary.values[shape.last] > 0.5, unknown_focus_place=place)
        return scores

    def _score_slots(self) -> tuple[Scores, Scores]:
        """Score each hop of each path where it stands: with no cue, and with each cue."""
        vocabulary, hops, (real, back, ending, _) = self._vocabulary, self._paths.hops, self._shape
        before, later = np.column_stack([hops[:, 0] ^ 1, hops[:, :-1]]), np.arange(MOST_HOPS) > 0
        values, relations = vocabulary.values > 0.5, self._relations[:, hops]
        # "The films of X's director" are those that he directed, not those that he wrote.
        swaps = ~back & real & later & (vocabulary.profile.follows[hops, before] > 0.5)
        bare = Scores(
            hops.shape,
            no_cue=real,
            no_cue_first=real & ~later,
            no_cue_last=real & ending,
            no_cue_only_way=real * self._paths.only_way,
            bare_doubling_back=back,
            bare_value=real & ((values[hops] & ~ending) | (values[before] & later)),
            role_swap=swaps,
        )
        # In "the countries that border X", the borders are countries already: the word is no further hop.
        roles = self._by_cue(lambda cue: any(fit.roles for fit in cue.fits))[:, :, None]
        leaves = vocabulary.two_way[hops] | (vocabulary.toward_lead[hops] < 0)
        kinds = self._kinds[:, hops]
        placed = Scores(
            relations.shape,
            restates=self._kinds[:, before] * real * ~(roles & leaves),
            kind_doubling_back=back * (kinds > relations),
            role_swap=swaps * (relations < english.DISTANT),
        )
        if (focus := self._frame.wording.focus) is not None:
            is_focus = (np.arange(len(kinds)) == focus)[:, None, None]
            placed.add(focus_last=is_focus * (np.maximum(relations[focus], kinds[focus]) * ending))
        return bare, placed

    def _slots(self) -> Array:
        """Give what each cue gains by taking each hop of each path, over taking none."""
        cues, hops, back = self._frame.wording.cues, self._paths.hops, self._shape.back
        slots = self._named.total[:, hops] + self._placed.total
        for at, cue in enumerate(cues):
            if not cue.fits:
                only = back & (back.sum(axis=1) == 1)[:, None]
                slots[at] = np.where(only, WEIGHTS["sharing" if cue.sharing else "may_share"], NEVER)
        slots[:-1, ~self._shape.real] = NEVER
        slots[-1] = self._bare.total
        return np.asarray(slots - self._aside.total[:, :, None])

    def alignment(self, path: int) -> Alignment:
        """Give a path's best alignment."""
        chosen = self._chosen[path]
        cues = [int((offer[:, path] + self._free[chosen]).argmax()) for offer in self._offers]
        attachments = [
            Attachment(*own.place(path, cue), cue) for own, cue in zip(self._attaching, cues, strict=True)
        ]
        return Alignment(self._choices[chosen, self._paths.hops[path] >= 0].tolist(), attachments)

    def is_reordered(self, path: int) -> bool:
        """Say whether a path takes its cues out of their order, though it could have kept to it."""
        return bool(self._inversions[self._chosen[path]] and self._commutes[path])

    def features(self, path: int) -> Features:
        """Give the features whose weighted sum is a path's score."""
        wording, (taken, attachments) = self._frame.wording, self.alignment(path)
        found: Features = {"inversion": float(self._inversions[self._chosen[path]])}
        found["free_inversion"] = found["inversion"] * self._commutes[path]
        self._path.credit(found, (path,))
        for at in range(len(wording.cues)):
            uses = taken.count(at) + sum(attachment.cue == at for attachment in attachments)
            self._aside.credit(found, (at, path), 1 - uses)
        for slot, at in enumerate(taken):
            if at == len(wording.cues):
                self._bare.credit(found, (path, slot))
            elif wording.cues[at].fits:
                self._named.credit(found, (at, self._paths.hops[path, slot]))
                self._placed.credit(found, (at, path, slot))
            else:
                found["sharing" if wording.cues[at].sharing else "may_share"] = 1
        for own, attachment in zip(self._attaching, attachments, strict=True):
            own.credit(found, path, attachment.cue)
        return found


@cache
def _alignments(count: int, unordered: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """List every way to give cues to hops: the cues, the pairs out of their order, and the cues left free."""
    choices, inversions = [], []
    for choice in product(range(count + 1), repeat=MOST_HOPS):
        taken = [cue for cue in choice if cue < count]
        if len(set(taken)) == len(taken):
            ordered = [cue for cue in taken if cue not in unordered]
            choices.append(choice)
            inversions.append(sum(a > b for at, a in enumerate(ordered) for b in ordered[at + 1 :]))
    free = [[NEVER * (cue < count and cue in choice) for cue in range(count + 1)] for choice in choices]
    return np.array(choices), np.array(inversions, np.float32), np.array(free, np.float32)

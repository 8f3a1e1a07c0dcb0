"""Scoring relation paths against a question's cues.

Each hop and each modifier takes at most one cue. A path's score is that of its best such alignment, plus
what the path is worth whatever the alignment. All alignments of all paths are scored as one array.
"""

from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.attaching import NEVER, Attaching, Options, cue_scores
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


class PathScores:
    """`total[p]` is the score of path `p`."""

    def __init__(self, paths: Paths, frame: Frame, options: list[Options], vocabulary: Vocabulary) -> None:
        wording, profile, hops = frame.wording, vocabulary.profile, paths.hops
        cues, count, every = wording.cues, len(wording.cues), np.arange(len(hops))
        present = hops >= 0
        length = present.sum(axis=1)
        last = hops[every, length - 1]
        back = np.zeros_like(present)
        back[:, 1:] = hops[:, 1:] == hops[:, :-1] ^ 1
        returns = back.any(axis=1)
        self._hops, self._frame = hops, frame

        self._named, self.agreement, relations, kinds = cue_scores(
            wording, (wording.start, wording.end), vocabulary
        )
        marks = [at for at, cue in enumerate(cues) if not cue.fits]
        shares = np.array([[cue.sharing] for cue in cues] + [[False]])

        # A cue that takes no hop may still name the type of something along the way, or repeat a relation.
        along = kinds[:, hops].max(axis=2)
        at_start = 0.0 if frame.virtual else kinds[:, hops[:, 0] ^ 1]
        beside = np.array(
            [[wording.start - 1 in cue.positions or wording.end in cue.positions] for cue in cues] + [[False]]
        )
        starts = (at_start > along) | (beside & (at_start > 0))
        along = np.where(starts, 0, along)
        self._aside = Scores(
            along.shape,
            kind_aside=along,
            kind_aside_named=along * relations.max(axis=1, keepdims=True),
            kind_at_start=starts * at_start,
            kind_beside_start=beside * at_start,
            relation_aside=relations[:, hops[:, frame.virtual :]].max(axis=2) * (along == 0),
            sharing_aside=shares * returns,
            step_aside=np.array([[wording.is_step(cue)] for cue in cues] + [[False]]),
        )

        # The last row is "no cue", and the last column, which -1 selects, is "no hop".
        slots = self._named.total[:, hops]  # cue, path, hop
        slots[:count, ~present] = NEVER
        for at in marks:
            slots[at] = np.where(
                back & (back.sum(axis=1) == 1)[:, None],
                WEIGHTS["sharing" if cues[at].sharing else "may_share"],
                NEVER,
            )
        ending = np.arange(MOST_HOPS) == (length - 1)[:, None]
        real = present & (np.arange(MOST_HOPS) >= frame.virtual)
        self._bare = Scores(hops.shape, no_cue=real, no_cue_last=ending & real, bare_doubling_back=back)
        self._bare.add(no_cue_first=real * (np.arange(MOST_HOPS) == 0), no_cue_only_way=real * paths.only_way)
        before = np.column_stack([hops[:, 0] ^ 1, hops[:, :-1]])
        values = vocabulary.values > 0.5
        self._bare.add(
            bare_value=real & ((values[hops] & ~ending) | (values[before] & (np.arange(MOST_HOPS) > 0)))
        )
        # In "the countries that border X", the borders are countries already: the word is no further hop.
        roles = np.array([[[any(fit.roles for fit in cue.fits)]] for cue in cues] + [[[False]]])
        leaves = vocabulary.two_way[hops] | (vocabulary.toward_lead[hops] < 0)
        self._restated = Scores(slots.shape, restates=kinds[:, before] * real * ~(roles & leaves))
        self._restated.add(kind_doubling_back=back * (kinds[:, hops] > relations[:, hops]))
        # "The films of X's director" are those that he directed, not those that he wrote.
        swaps = ~back & real & (profile.follows[hops, before] > 0.5) & (np.arange(MOST_HOPS) > 0)
        self._restated.add(role_swap=swaps * (relations[:, hops] < english.DISTANT))
        self._bare.add(role_swap=swaps)
        slots += self._restated.total
        slots[count] = self._bare.total
        if frame.virtual:
            slots[:count, :, 0] = NEVER
        slots -= self._aside.total[:, :, None]

        steps = np.log(profile.follows[hops[:, :-1], hops[:, 1:]] + 0.02) * present[:, 1:]
        self._path = Scores(
            (len(hops),),
            hop=length - frame.virtual,
            third_hop=length - frame.virtual == MOST_HOPS,
            ghost=paths.ghosts,
            doubling_back=back.sum(axis=1),
            rare_step=steps.sum(axis=1),
            through_value=(vocabulary.values[hops[:, :-1]] * present[:, 1:]).sum(axis=1),
        )
        if wording.asks in vocabulary.asked_by:
            self._path.add(**{f"asks_{wording.asks}": vocabulary.asked_by[wording.asks][last]})
        self._focus = np.zeros(len(hops))
        if wording.focus is not None:
            self._focus = np.maximum(relations[wording.focus], kinds[wording.focus])[last]
            slots[wording.focus, every, length - 1] += WEIGHTS["focus_last"] * self._focus
            declared = bool(cues[wording.focus].fits[-1].types)
            self._path.add(
                focus_kind=kinds[wording.focus, last],
                focus_other_type=declared * (kinds[wording.focus, last] == 0),
            )
            if (noun := cues[wording.focus].fits[0]).guessed and wording.asks in ("", "count"):
                place = vocabulary.asked_by["where"][last] * (noun.word in english.PLACE_WORDS)
                self._path.add(unknown_focus_value=values[last], unknown_focus_place=place)

        self._choices, self._inversions, free = _alignments(count, tuple(marks))
        totals = (
            slots[self._choices[:, 0], :, 0]
            + slots[self._choices[:, 1], :, 1]
            + slots[self._choices[:, 2], :, 2]
        )
        # Word order matters most where the hops could be taken in another order.
        self._commutes: Any = (
            (profile.follows[hops[:, 1:], hops[:, :-1]] > 0.1) & real[:, 1:] & real[:, :-1] & ~back[:, 1:]
        ).any(axis=1)
        totals += self._inversions[:, None] * (
            WEIGHTS["inversion"] + WEIGHTS["free_inversion"] * self._commutes
        )
        self._attaching = [Attaching(own, paths, frame, vocabulary) for own in options]
        self._offers = [own.by_cue - self._aside.total for own in self._attaching]
        for offer in self._offers:
            totals += np.maximum.reduce([offer[at] + free[:, at, None] for at in range(count + 1)])
        self._chosen, self._free = totals.argmax(axis=0), free
        self.total = self._path.total + self._aside.total.sum(axis=0) + totals[self._chosen, every]

    def alignment(self, path: int) -> Alignment:
        """Give a path's best alignment."""
        chosen = self._chosen[path]
        cues = [int((offer[:, path] + self._free[chosen]).argmax()) for offer in self._offers]
        attachments = [
            Attachment(*own.place(path, cue), cue) for own, cue in zip(self._attaching, cues, strict=True)
        ]
        return Alignment(self._choices[chosen, self._hops[path] >= 0].tolist(), attachments)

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
                self._named.credit(found, (at, self._hops[path, slot]))
                self._restated.credit(found, (at, path, slot))
            else:
                found["sharing" if wording.cues[at].sharing else "may_share"] = 1
        if taken[-1] == wording.focus:
            found["focus_last"] = float(self._focus[path])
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

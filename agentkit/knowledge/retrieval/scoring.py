"""Scoring relation paths against a question's cues.

Each hop takes at most one cue, and each cue at most one hop. A path's score is that of its best such
alignment, plus what the path is worth whatever the alignment. All alignments of all paths are scored
as one array.
"""

from functools import cache
from itertools import product

import numpy as np

from agentkit.knowledge.retrieval import english
from agentkit.knowledge.retrieval.cues import Wording
from agentkit.knowledge.retrieval.paths import MOST_HOPS, Paths
from agentkit.knowledge.retrieval.vocabulary import Vocabulary
from agentkit.knowledge.retrieval.weights import Weights
from agentkit.knowledge.store.log import Array

_NEVER = -1e3


def agreement(wording: Wording, vocabulary: Vocabulary) -> Array:
    """For each cue and hop, 1 if the wording points that way, -1 if the other way, 0 if it is unclear."""
    rows = np.zeros((len(wording.cues), len(vocabulary.profile.hops)), np.float32)
    for row, cue in zip(rows, wording.cues, strict=True):
        if cue.fits:
            row[:] = wording.direction(cue) * np.where(cue.fits[-1].swapped, -1, 1) * vocabulary.toward_lead
            last = cue.positions[-1]
            after = wording.question.word(last + 1)
            if english.is_past(wording.question.words[last]) and after != "by":
                row *= ~vocabulary.nouns  # "released in 1995" does not say who is the `release_year`.
    return rows


def score_paths(
    paths: Paths, wording: Wording, vocabulary: Vocabulary, agree: Array, weights: Weights
) -> tuple[Array, Array]:
    """Give each path's score, and the cue that each of its hops takes (`len(cues)` for none)."""
    cues, profile, hops = wording.cues, vocabulary.profile, paths.hops
    count, size = len(cues), len(profile.hops)
    present = hops >= 0
    length = present.sum(axis=1)
    last = hops[np.arange(len(hops)), length - 1]
    back = np.zeros_like(present)
    back[:, 1:] = hops[:, 1:] == hops[:, :-1] ^ 1

    # The extra row is "no cue", and the extra column, which -1 selects, is "no hop".
    gains, kinds = np.zeros((2, count + 1, size + 1), np.float32)
    for at, cue in enumerate(cues):
        kinds[at, :size] = cue.kind
        named = cue.relation * (weights.relation_fit + weights.whole_name * vocabulary.coverage(cue.fits))
        pointing = agree[at] * (weights.direction + weights.two_way_direction * vocabulary.two_way)
        pointing += weights.preposition * vocabulary.with_preposition(
            wording.question.word(cue.positions[-1] + 1)
        )
        named += pointing * np.minimum(cue.relation, 1)
        gains[at, :size] = weights.cue + np.maximum(named, weights.kind_fit * cue.kind)
    gains[count, :size] = weights.no_cue
    gains[:count, size] = _NEVER

    # A cue that takes no hop may still name the type of something along the way.
    aside = weights.kind_aside * np.maximum(kinds[:, hops].max(axis=2), kinds[:, hops[:, 0] ^ 1])
    slots = gains[:, hops] - aside[:, :, None]  # cue, path, hop
    for at, cue in enumerate(cues):
        if not cue.fits:
            aside[at] = weights.sharing_aside * cue.sharing * back.any(axis=1)
            slots[at] = np.where(back, weights.sharing if cue.sharing else weights.may_share, _NEVER)
            slots[at] -= aside[at, :, None]
    scores = aside.sum(axis=0) + weights.hop * length + weights.ghost * paths.ghosts
    scores += weights.doubling_back * back.sum(axis=1)
    scores += weights.rare_step * (
        np.log(profile.follows[hops[:, :-1], hops[:, 1:]] + 0.02) * present[:, 1:]
    ).sum(axis=1)
    if wording.focus is not None:
        slots[wording.focus, np.arange(len(hops)), length - 1] += (
            weights.focus_last
            * np.minimum(np.maximum(cues[wording.focus].relation, cues[wording.focus].kind), 1)[last]
        )
        scores += weights.focus_kind * kinds[wording.focus, last]
    if wording.asks:
        scores += weights.asked * vocabulary.asked_by[wording.asks][last]

    choices, inversions = _alignments(count, tuple(at for at, cue in enumerate(cues) if not cue.fits))
    totals = slots[choices[:, 0], :, 0] + slots[choices[:, 1], :, 1] + slots[choices[:, 2], :, 2]
    totals += (weights.inversion * inversions)[:, None]
    chosen = totals.argmax(axis=0)
    return scores + totals[chosen, np.arange(len(hops))], choices[chosen]


@cache
def _alignments(count: int, unordered: tuple[int, ...]) -> tuple[Array, Array]:
    """List every way to give cues to hops, and how many pairs each takes out of their natural order."""
    choices, inversions = [], []
    for choice in product(range(count + 1), repeat=MOST_HOPS):
        taken = [cue for cue in choice if cue < count]
        if len(set(taken)) == len(taken):
            ordered = [cue for cue in taken if cue not in unordered]
            choices.append(choice)
            inversions.append(sum(a > b for at, a in enumerate(ordered) for b in ordered[at + 1 :]))
    return np.array(choices), np.array(inversions, np.float32)

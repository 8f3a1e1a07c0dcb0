"""Scoring a cue as the name of a hop, and a modifier at each point of a path."""

from typing import NamedTuple

import numpy as np

from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.cues import Wording
from agentkit.knowledge.reading.english import DISTANT, SAME, SYNONYM
from agentkit.knowledge.reading.frames import Frame
from agentkit.knowledge.reading.modifiers import Modifier
from agentkit.knowledge.reading.paths import MOST_HOPS, Paths
from agentkit.knowledge.reading.vocabulary import Vocabulary
from agentkit.knowledge.reading.weights import Features, Scores
from agentkit.knowledge.search.arrays import best
from agentkit.knowledge.store.log import Array

NEVER = -1e3
_OPTIONS = 6  # Hops considered for one modifier.


def cue_scores(
    wording: Wording, span: tuple[int, int], vocabulary: Vocabulary
) -> tuple[Scores, Array, Array, Array]:
    """Score each cue for each hop away from the entity at `span`.

    Also give whether the wording points that way (1), the other way (-1) or neither, and each cue's fit
    as a relation and as a type. All have an extra row for no cue, and an extra column for no hop.
    """
    cues, size, word = wording.cues, len(vocabulary.nothing), wording.question.word
    columns = np.zeros((9, len(cues) + 1, size + 1), np.float32)
    fit, more, kind, whole, agree, two_way, prepositions, guessed, loose = columns
    for at, cue in enumerate(cues):
        if cue.fits:
            fit[at, :size], more[at, :size], kind[at, :size] = cue.relation, cue.more, cue.kind
            whole[at, :size] = vocabulary.coverage(cue.fits)
            guessed[at] = all(own.guessed for own in cue.fits)
            head, after = word(cue.positions[-1]), word(cue.positions[-1] + 1)
            agree[at, :size] = wording.direction(cue, *span) * cue.fits[-1].sides * vocabulary.toward_lead
            if wording.names_object(cue):
                agree[at, :size] *= np.where(vocabulary.active & (cue.relation == SAME), -1, 1)
            before = word(cue.positions[0] - 1)
            asked = cue.positions[0] >= span[1] and not english.DO.isdisjoint(
                wording.question.words[: span[0]]
            )
            if (before in ("who", "that") and after != "of") or (asked and before != "s") or after == "by":
                agree[at, :size] *= vocabulary.as_verb(head)
            if (english.is_past(head) or head.endswith("ing")) and after != "by":
                agree[at, :size] *= ~vocabulary.nouns
            # A noun may stand either way, unless something owns it: "the Sales department".
            loose[at] = (
                cue.fits[-1].is_noun and after != "of" and before != "s" and not wording.asks_for_role(cue)
            )
            prepositions[at, :size] = vocabulary.with_preposition(after)
    two_way[:, :size] = vocabulary.two_way & ~vocabulary.mutual
    pointing = agree * fit
    scores = Scores(
        fit.shape,
        cue=1,
        fit=fit,
        fit_strong=fit >= SYNONYM,
        fit_more=more,
        fit_guess=fit * guessed,
        fit_best=fit / np.maximum(fit.max(axis=1, keepdims=True), 0.2),
        whole_name=whole,
        by_kind=kind * (fit < DISTANT),
        direction=pointing * (1 - loose),
        loose_direction=pointing * loose,
        two_way_direction=pointing * two_way,
        preposition=prepositions * fit,
    )
    return scores, agree, fit, kind


class Options(NamedTuple):
    """The hops through which a modifier may apply, scored with each cue, and with none in the last row."""

    modifier: Modifier
    hops: Array
    total: Array
    named: Scores
    own: Scores
    naming: Array  # The hop that each option's cue is read as.
    agreement: Array


def options_for(modifier: Modifier, wording: Wording, graph: Graph, vocabulary: Vocabulary) -> Options:
    """Choose the likeliest hops for a modifier."""
    profile, cues, size = vocabulary.profile, wording.cues, len(vocabulary.nothing)
    span = modifier.positions[0], modifier.positions[-1] + 1
    named, agreement, fit, kind = cue_scores(wording, span, vocabulary)
    none = (np.arange(len(cues) + 1) == len(cues))[:, None]
    gaps = np.array([[_gap(wording, cue.positions, *span)] for cue in cues] + [[9]])
    nearer = (
        np.array([[_gap(wording, cue.positions, wording.start, wording.end)] for cue in cues] + [[9]]) < gaps
    )
    own = Scores((len(cues) + 1, size), **{modifier.kind: 1}, cue_beside=(gaps == 0) * fit[:, :size])
    own.add(cue_nearer_start=nearer & (wording.end > wording.start))
    if modifier.mention and modifier.kind != "filter":
        edges = graph.edges(np.array(modifier.mention.nodes, np.int64), cap=1)
        allowed = np.zeros((len(cues) + 1, size), bool)
        allowed[:, profile.hops.searchsorted(edges.hops) ^ (modifier.kind == "entity")] = True
        allowed[:-1] &= modifier.kind == "entity"
        naming = np.arange(size) ^ 1
        own.add(entity_no_cue=none * (modifier.kind == "entity"))
        own.add(cue_is_focus=(np.arange(len(cues) + 1) == wording.focus)[:, None])
    elif modifier.flag is not None:
        allowed, naming = none & (np.arange(size) == modifier.flag), np.arange(size)
    else:
        dates = profile.dates > 0.9
        numbers, naming = (profile.numbers > 0.5) & ~dates, np.arange(size)
        adjective = modifier.adjective
        years = all(
            not isinstance(value, int | float) or 1000 <= value <= 2100 for _, value in modifier.bounds
        )
        if (
            modifier.kind == "total"
            or not years
            or (adjective and not adjective.date and not modifier.bounds and adjective.nouns)
        ):
            dates = dates & False
        if modifier.temporal or (adjective and not adjective.number):
            numbers = numbers & False
        counts = (
            modifier.kind != "total"
            and not modifier.temporal
            and not (adjective and (adjective.nouns or adjective.date))
        )
        counted = (vocabulary.values < 0.5) & counts & (gaps == 0) & (np.maximum(fit, kind)[:, :size] > 0.3)
        if adjective and adjective.word in ("much", "little", "few") and not modifier.temporal:
            dates = dates & False
        # "The most orders" counts orders, whatever columns have the word in their names.
        things = np.array([[bool(cue.fits and cue.fits[-1].types)] for cue in cues] + [[False]])
        allowed = ((dates | numbers) & ~(things & counts)) | (counted & (~things | (kind[:, :size] > 0.3)))
        implied = vocabulary.measured(adjective)[0] if adjective else vocabulary.nothing
        about_time = bool(modifier.temporal or (adjective and adjective.date))
        own.add(implied=implied, implied_date=dates * about_time, counted=counted, number_no_cue=none)
    marks = [at for at, cue in enumerate(cues) if not cue.fits]
    allowed = allowed | np.zeros_like(none)
    allowed[marks] = False
    total = np.where(allowed, own.total + np.where(none, 0, named.total[:, naming]), NEVER)
    hops = best(
        total.max(axis=0),
        _OPTIONS * (1 + 4 * (not (fit[:, :size] >= DISTANT).any() or modifier.kind == "target")),
    )
    hops = hops[total[:, hops].max(axis=0) > NEVER] if allowed.any() else hops[:1]
    return Options(modifier, hops, total[:, hops], named, own, naming, agreement)


def _gap(wording: Wording, positions: list[int], start: int, end: int) -> int:
    """Count the words of substance between a cue and a span."""
    words = wording.question.words
    between = (words[at + 1 : start] if at < start else words[end:at] for at in positions)
    return min(sum(word not in english.FUNCTION for word in some) for some in between)


class Attaching:
    """One modifier against every path. `by_cue[c, p]` is its best score on path `p` with cue `c`."""

    def __init__(self, options: Options, paths: Paths, frame: Frame, vocabulary: Vocabulary) -> None:
        self._options, modifier, wanted = options, options.modifier, options.hops
        classes = np.column_stack(
            [paths.hops[:, 0] ^ 1, paths.hops]
        )  # The hop that arrives at each position.
        positions = np.arange(MOST_HOPS + 1)
        present = classes >= 0
        ending = positions == (present.sum(axis=1) - 1)[:, None]
        share = vocabulary.profile.follows[classes[:, :, None], wanted]  # path, position, option
        back = (
            (classes[:, :, None] ^ 1 == wanted)
            & (positions > frame.virtual)[:, None]
            & (modifier.kind == "entity")
        )
        joined = _is_joined(modifier, frame)
        self._places = Scores(
            share.shape,
            attaches=np.sqrt(share),
            attaches_at_end=ending[:, :, None],
            attaches_back=back & (not joined),
            arrives=(classes[:, :, None] ^ 1 == wanted) & (modifier.kind == "target"),
            joined=back & joined & (positions == 1)[:, None],
        )
        allowed = ending if modifier.kind in ("target", "total") else present & (positions > 0)
        allowed = allowed[:, :, None] & (share > 0)
        if frame.virtual and modifier is frame.modifiers[0]:  # It is what defines the class.
            allowed &= (classes[:, :, None] ^ 1 == wanted) & (positions == 1)[:, None]
        self._fits = np.where(allowed, self._places.total, NEVER)
        self._joint = options.total[:, None, :] + self._fits.max(axis=1)  # cue, path, option
        self.by_cue: Array = self._joint.max(axis=2)

    def place(self, path: int, cue: int) -> tuple[int, int]:
        """Give the best position and hop."""
        option = self._joint[cue, path].argmax()
        return int(self._fits[path, :, option].argmax()), int(self._options.hops[option])

    def credit(self, into: Features, path: int, cue: int) -> None:
        """Add the features of the best place."""
        options, (position, hop) = self._options, self.place(path, cue)
        self._places.credit(into, (path, position, int(self._joint[cue, path].argmax())))
        options.own.credit(into, (cue, hop))
        if cue < len(options.total) - 1:
            options.named.credit(into, (cue, options.naming[hop]))


def _is_joined(modifier: Modifier, frame: Frame) -> bool:
    """Say whether a modifier and the start stand as "X and Y"."""
    wording = frame.wording
    first, last = modifier.positions[0], modifier.positions[-1]
    between = wording.question.words[wording.end : first] or wording.question.words[last + 1 : wording.start]
    return between[:1] == ["and"] and all(word in english.FUNCTION for word in between[1:])

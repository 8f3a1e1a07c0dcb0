"""Reading a question as a path from an entity, with no language model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from agentkit.knowledge.graph.decoding import labels
from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.retrieval import english
from agentkit.knowledge.retrieval.cues import Wording, read_wording
from agentkit.knowledge.retrieval.kinds import Embed
from agentkit.knowledge.retrieval.linking import Mention
from agentkit.knowledge.retrieval.paths import MOST_HOPS, find_paths
from agentkit.knowledge.retrieval.question import Question
from agentkit.knowledge.retrieval.scoring import agreement, score_paths
from agentkit.knowledge.retrieval.vocabulary import SYNONYM, Vocabulary
from agentkit.knowledge.retrieval.weights import WEIGHTS
from agentkit.knowledge.search.arrays import best
from agentkit.knowledge.store.log import Array
from agentkit.knowledge.store.terms import HAS_TYPE
from agentkit.runtime.deadline import Deadline

_MENTIONS = 3
_MARGIN = 5.0  # A mention this far behind the best one is not read.
_READINGS = 12


@dataclass(slots=True)
class Reading:
    """One way to understand a question. With no hops it says that the graph does not hold the answer."""

    score: float
    mention: Mention
    wording: Wording
    start: int
    hops: list[int]  # Dense numbers, as in the profile.
    cues: list[int]  # For each hop.
    agreement: Array
    ghost: bool = False
    probability: float = 0.0


def read(
    question: Question,
    mentions: Sequence[Mention],
    graph: Graph,
    vocabulary: Vocabulary,
    embed: Embed | None,
    deadline: Deadline,
) -> tuple[list[Reading], list[int]]:
    """Give the likeliest readings, best first, and the fact rows nearest to the entities mentioned."""
    readings: list[Reading] = []
    nearby: list[int] = []
    read_so_far: list[Mention] = []
    for mention in mentions:
        inside = any(other.start <= mention.start and mention.end <= other.end for other in read_so_far)
        behind = mentions[0].scores[0] - mention.scores[0]
        if len(read_so_far) == _MENTIONS or (behind > _MARGIN and (inside or mention.scores[0] < _MARGIN)):
            continue
        deadline.check()
        read_so_far.append(mention)
        wording = read_wording(question, mention.start, mention.end, vocabulary, embed)
        nodes = np.array(mention.nodes, np.int64)
        nothing = np.zeros(len(vocabulary.profile.hops), np.float32)
        promise = np.maximum.reduce(
            [nothing, *(np.maximum(cue.relation, cue.kind / 4) for cue in wording.cues)]
        )
        depth = min(
            MOST_HOPS, len(wording.cues) + bool(wording.asks in ("when", "where") or not wording.cues)
        )
        paths, nearest = find_paths(graph, vocabulary.profile, nodes, promise, depth)
        nearby += nearest.facts[
            np.lexsort((-promise[vocabulary.profile.hops.searchsorted(nearest.hops)], nearest.owners))
        ].tolist()
        agree = agreement(wording, vocabulary)
        priors = np.array(mention.scores) + WEIGHTS.start_kind * _typed_as_said(graph, nodes, wording)
        readings.append(
            Reading(priors.max() + WEIGHTS.nothing, mention, wording, mention.nodes[0], [], [], agree)
        )
        if not len(paths.hops):
            continue
        scores, cues = score_paths(paths, wording, vocabulary, agree, WEIGHTS)
        scores += priors[paths.starts]
        top = best(scores, _READINGS)
        columns = (scores, paths.starts, paths.hops, cues, paths.ghosts)
        for score, start, hops, taken, ghost in zip(
            *(column[top].tolist() for column in columns), strict=True
        ):
            hops = [hop for hop in hops if hop >= 0]
            readings.append(
                Reading(score, mention, wording, mention.nodes[start], hops, taken[: len(hops)], agree, ghost)
            )
    return rank(readings), nearby


def rank(readings: list[Reading]) -> list[Reading]:
    """Sort readings, and give each its probability."""
    readings.sort(key=lambda reading: -reading.score)
    odds = [math.exp(reading.score - readings[0].score) for reading in readings]
    total = sum(odds)
    for reading, odd in zip(readings, odds, strict=True):
        reading.probability = odd / total
    return readings


def _typed_as_said(graph: Graph, nodes: Array, wording: Wording) -> Array:
    """Say which namesakes have the type that stands beside the mention, as in "the state of Georgia"."""
    said = np.zeros(len(nodes))
    if len(nodes) > 1:
        beside = {
            english.singular(wording.question.word(at))
            for at in (wording.start - 2, wording.start - 1, wording.end)
        }
        for at, types in labels(graph, nodes, HAS_TYPE).items():
            said[at] = any(
                english.singular(name) in beside for kind in types for name in english.kind_names(kind)
            )
    return said


def explains(reading: Reading, vocabulary: Vocabulary) -> bool:
    """Say whether a reading accounts for the whole request, with nothing guessed and nothing added."""
    wording, hops = reading.wording, reading.hops
    cues = wording.cues
    if not reading.mention.certain or wording.left_over or not _is_look_up(wording):
        return False
    if wording.asks and vocabulary.asked_by[wording.asks][hops[-1]] < (-0.5 if wording.asks == "who" else 0):
        return False
    for depth, (hop, at) in enumerate(zip(hops, reading.cues, strict=True)):
        if at == len(cues):
            return False
        cue = cues[at]
        named = any(hop // 2 in fit.covers for fit in cue.fits)
        named = named and all(max(fit.relation[hop], fit.kind[hop]) >= SYNONYM for fit in cue.fits)
        if named:
            pointing = reading.agreement[at, hop]
            if pointing < 0 or (vocabulary.two_way[hop] and not pointing):
                return False
            if not vocabulary.unsaid(hop // 2, cue.fits) <= english.VALUE_WORDS:
                return False
        elif cue.fits or not (depth and hop == hops[depth - 1] ^ 1):
            return False
    along = [hops[0] ^ 1, *hops]
    doubles_back = any(hop == earlier ^ 1 for earlier, hop in pairwise(hops))
    for at, cue in enumerate(cues):
        if at not in reading.cues and not cue.may_share and not (cue.sharing and doubles_back):
            ends = hops[-1:] if at == wording.focus else along
            if not cue.fits or not all(fit.kind[ends].max() >= SYNONYM for fit in cue.fits):
                return False
    return wording.focus not in reading.cues[:-1]


def _is_look_up(wording: Wording) -> bool:
    """Tell a request for facts from a yes-or-no question and from an order such as "Email the director"."""
    question = wording.question
    first, second = question.start, question.start + 1
    if first == wording.start or question.word(first) in english.FUNCTION - english.AUXILIARIES:
        return True
    if question.word(first) in english.AUXILIARIES:
        return False
    return first > 0 or question.word(second) in ("of", "that") or english.is_past(question.word(second))

"""Following the likeliest readings through the graph, and ranking the facts that they cross."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

from agentkit.knowledge.graph.decoding import Triple, facts_of
from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.graph.walk import Walk
from agentkit.knowledge.records import Answer, Fact
from agentkit.knowledge.retrieval.reader import Reading, explains, rank
from agentkit.knowledge.retrieval.vocabulary import Vocabulary
from agentkit.knowledge.retrieval.weights import WEIGHTS
from agentkit.runtime.deadline import Deadline

MOST_EDGES = 20_000  # For each hop of the best reading.
_EDGE_SECONDS = 2e-5  # Several times what it takes to turn an edge into records.
_OTHER_READINGS, _OTHER_EDGES, _RANKED_PATHS = 3, 300, 80  # More would not fit in a prompt.
_UNLIKELY = 0.02
_SURE = 0.85
_NEARBY = 60


class Subgraph(NamedTuple):
    """The part of the evidence that comes from the graph."""

    answers: list[Answer]
    facts: list[Fact]
    confident: bool
    truncated: bool


def follow(
    readings: list[Reading], nearby: Sequence[int], graph: Graph, vocabulary: Vocabulary, deadline: Deadline
) -> Subgraph:
    """Answer by the best reading, and add what the other likely ones lead to."""
    cap = max(1, int(min(MOST_EDGES, deadline.left / _EDGE_SECONDS)))

    def walk(reading: Reading, most: int) -> Walk:
        deadline.check()
        return Walk(graph, reading.start, vocabulary.profile.hops[reading.hops].tolist(), min(most, cap))

    walks: list[tuple[Reading, Walk]] = []
    for reading in readings:
        if len(walks) > _OTHER_READINGS or (walks and reading.probability < _UNLIKELY):
            break
        if reading.hops and not (reading.ghost and len(reading.hops) == 1):
            taken = walk(reading, _OTHER_EDGES if walks else cap)
            # Paths were listed from a sample, which can miss a hop, or show one that only leads back.
            reading.score += WEIGHTS.ghost * ((not taken.ends) - reading.ghost)
            if taken.ends:
                walks.append((reading, taken))
    first = walks[0][0] if walks else None
    best = rank(readings)[0] if readings else None
    walks.sort(key=lambda pair: -pair[0].score)
    answered = bool(walks) and walks[0][0] is best
    if best and answered and best is not first and walks[0][1].cut:
        walks[0] = (best, walk(best, cap))

    supports = [walks[0][1].path(end) for end in walks[0][1].ends] if answered else []
    order = _ranked_triples(walks, supports)
    rows = [row for _, taken in walks for row in taken.rows(order)]
    facts = facts_of(graph, [*nearby[:_NEARBY], *rows])
    listed = [fact for triple in order | dict.fromkeys(facts) for fact in facts[triple]]
    if not (best and answered):
        return Subgraph([], listed, False, False)

    taken = walks[0][1]
    ends_at = 0 if taken.steps[-1].hop & 1 else 2
    same = set(taken.ends)
    confidence = min(1.0, sum(reading.probability for reading, other in walks if set(other.ends) == same))
    sure = confidence >= _SURE and not taken.cut and explains(best, vocabulary)
    answers = []
    for path in supports:
        support = tuple([facts[triple][0] for triple in path])
        answers.append(
            Answer(str(support[-1][ends_at]), confidence if sure else min(confidence, _SURE) / 2, support)
        )
    return Subgraph(answers, listed, sure, taken.cut)


def _ranked_triples(walks: list[tuple[Reading, Walk]], supports: list[list[Triple]]) -> dict[Triple, None]:
    """Rank one path to each end, giving each reading room in proportion to its probability."""
    turns = sorted(
        (place / max(reading.probability, 1e-9), number, place - 1)
        for number, (reading, taken) in enumerate(walks)
        for place in range(1, min(len(taken.ends), _RANKED_PATHS) + 1)
    )
    paths = [
        supports[at] if supports and not number else walks[number][1].path(walks[number][1].ends[at])
        for _, number, at in turns[:_RANKED_PATHS]
    ]
    order = dict.fromkeys(chain(*paths, *supports))
    if walks and len(order) < _RANKED_PATHS:
        order |= dict.fromkeys(
            islice(walks[0][1].triples(), _RANKED_PATHS)
        )  # Further paths to the same ends.
    return order

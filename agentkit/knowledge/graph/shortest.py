"""Shortest paths, by relaxing a whole frontier at a time (Moore, 1959)."""

import math
from collections.abc import Sequence

from agentkit.errors import InputError
from agentkit.knowledge.graph.decoding import Triple, properties_of
from agentkit.knowledge.graph.findings import Finding
from agentkit.knowledge.graph.plan import Stage, sort_key
from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.graph.walk import Walk

_MOST_CAPS = 8  # The whole search crosses at most this many times `cap` edges.


def shortest(
    graph: Graph, starts: Sequence[int], goals: set[int], stage: Stage, weight: str | None, cap: int
) -> tuple[Finding | None, list[int], bool]:
    """Repeat `stage` from the starts to the nearest goal. Give the length, its fact rows, and if it was cut.

    An edge that lacks the property `weight` cannot be used.
    """
    distance: dict[int, float] = dict.fromkeys(starts, 0)
    arrival: dict[int, tuple[int, Triple, int]] = {}
    frontier, crossed, cut = list(starts), 0, False
    while frontier and not (cut := cut or crossed > _MOST_CAPS * cap):
        bound = min((distance[goal] for goal in goals if goal in distance), default=math.inf)
        walk = Walk(graph, [node for node in frontier if distance[node] < bound], [stage], cap)
        step, allowed, improved = walk.steps[0], set(walk.ends), {}
        properties = properties_of(graph, step.rows) if weight else {}
        for source, target, triple, row in zip(*step, strict=True):
            kind, length = sort_key(properties.get(row, {}).get(weight)) if weight else (0, 1)
            if kind or target not in allowed:
                continue
            if length < 0:
                raise InputError(
                    f"An edge has {weight} = {length}, and a shortest path needs weights of 0 or more."
                )
            if distance[source] + length < min(distance.get(target, math.inf), bound):
                distance[target] = improved[target] = distance[source] + length
                arrival[target] = (source, triple, row)
        frontier, crossed, cut = list(improved), crossed + len(step.rows), walk.cut
    if not (reached := [goal for goal in goals if goal in distance]):
        return None, [], cut
    node = goal = min(reached, key=distance.__getitem__)
    triples, rows = [], []
    while node in arrival:
        node, triple, row = arrival[node]
        triples.append(triple)
        rows.append(row)
    return Finding(None, distance[goal], triples[::-1]), rows, cut

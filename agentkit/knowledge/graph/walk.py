"""Following a path of relations from some nodes, keeping the facts that lead to each end."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from agentkit.knowledge.graph.decoding import Triple
from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.search.arrays import ranks


class Step(NamedTuple):
    """The edges that one hop crossed, as columns."""

    hop: int
    sources: list[int]
    targets: list[int]
    rows: list[int]

    def triple(self, source: int, target: int) -> Triple:
        """Give an edge in the direction that it was stated."""
        return (target, self.hop >> 1, source) if self.hop & 1 else (source, self.hop >> 1, target)


class Walk:
    """The result of a path. A hop that doubles back does not return to where it came from.

    No hop crosses more than `cap` edges. Past that each node keeps its best-connected neighbours, and
    `cut` is set.
    """

    def __init__(self, graph: Graph, start: int, hops: Sequence[int], cap: int) -> None:
        self.steps: list[Step] = []
        self.cut = False
        frontier, previous = [start], set[int]()
        for depth, hop in enumerate(hops):
            nodes = np.array(frontier, np.int64)
            # Several hubs in one frontier must not multiply the work.
            each = max(8 * cap // max(len(nodes), 8), 1)
            edges = graph.edges(nodes, hop, each + 1)
            if len(edges.owners) > each:
                self.cut |= len(edges.owners) > cap or bool(np.bincount(edges.owners).max() > each)
                if len(edges.owners) > cap:
                    edges = edges.take(edges.owners.argsort(kind="stable"))
                    edges = edges.take(ranks(edges.owners).argsort(kind="stable")[:cap])
            if depth and hop == hops[depth - 1] ^ 1:
                edges = edges.take(np.array([node not in previous for node in edges.targets.tolist()], bool))
            step = Step(hop, nodes[edges.owners].tolist(), edges.targets.tolist(), edges.facts.tolist())
            self.steps.append(step)
            frontier, previous = list(dict.fromkeys(step.targets)), set(frontier)

    @cached_property
    def ends(self) -> list[int]:
        """The nodes reached, those with the most edges into them first."""
        return [node for node, _ in Counter(self.steps[-1].targets).most_common()]

    @cached_property
    def _parents(self) -> list[tuple[Step, dict[int, int]]]:
        return [
            (s, dict(zip(reversed(s.targets), reversed(s.sources), strict=True)))
            for s in reversed(self.steps)
        ]

    def path(self, end: int) -> list[Triple]:
        """Give one path from the start to an end."""
        path = []
        for step, parents in self._parents:
            path.append(step.triple(source := parents[end], end))
            end = source
        return path[::-1]

    def edges(self, ends: Sequence[int]) -> Iterator[tuple[Triple, int]]:
        """Give every edge on a path to these ends, with its fact row, last hop first."""
        wanted = set(ends)
        for step in reversed(self.steps):
            kept = [
                edge for edge in zip(step.sources, step.targets, step.rows, strict=True) if edge[1] in wanted
            ]
            wanted = {source for source, _, _ in kept}
            relation = step.hop >> 1
            if step.hop & 1:
                yield from [((target, relation, source), row) for source, target, row in kept]
            else:
                yield from [((source, relation, target), row) for source, target, row in kept]

"""Following a path of relations from some nodes, keeping the facts that lead to each end."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from functools import cached_property
from itertools import chain, compress, repeat, starmap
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

    def triples(self) -> Iterator[Triple]:
        """Give every edge that is on a path to an end, first hop first."""
        wanted, kept = set(self.ends), []
        for step in reversed(self.steps):
            pairs = [pair for pair in zip(step.sources, step.targets, strict=True) if pair[1] in wanted]
            wanted = {source for source, _ in pairs}
            kept.append(starmap(step.triple, pairs))
        return chain(*reversed(kept))

    def rows(self, triples: Container[Triple]) -> Iterator[int]:
        """Give the fact rows of those of the triples that this walk crossed."""
        for step in self.steps:
            subjects, objects = (step.targets, step.sources) if step.hop & 1 else (step.sources, step.targets)
            crossed = zip(subjects, repeat(step.hop >> 1), objects)
            yield from compress(step.rows, map(triples.__contains__, crossed))

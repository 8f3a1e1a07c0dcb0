"""The one executor: it follows stages from some nodes, and keeps the facts that lead to each end."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, compress, repeat
from typing import Any, NamedTuple

import numpy as np

from agentkit.knowledge.graph.decoding import Triple, node_values, properties_of
from agentkit.knowledge.graph.plan import Hops, Order, Stage, Test, sort_key
from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.records import Value
from agentkit.knowledge.search.arrays import ranks


class Step(NamedTuple):
    """Edges that were crossed, as columns."""

    sources: list[int]
    targets: list[int]
    triples: list[Triple]
    rows: list[int]

    def where(self, keep: Iterable[bool]) -> "Step":
        """Select some of the edges."""
        mask = list(keep)
        return Step(*(list(compress(column, mask)) for column in self))  # type: ignore[arg-type]


class Walk:
    """The result of some stages.

    No hop crosses more than `cap` edges. Past that each node keeps its best-connected neighbours, and
    `cut` is set.
    """

    def __init__(
        self,
        graph: Graph,
        starts: Sequence[int],
        stages: Iterable[Stage],
        cap: int,
        reasons: dict[int, list[Triple]] | None = None,
    ) -> None:
        self.graph, self._cap = graph, cap
        self.cut = False
        self.mixed = False  # Whether values that were compared or summed were of unlike kinds.
        self.steps: list[Step] = []
        self._consulted: list[Step] = []
        self._reasons: list[dict[int, list[Triple]]] = [reasons or {}]  # At each depth, why a node is there.
        self.restart(starts, stages)

    def restart(self, starts: Sequence[int], stages: Iterable[Stage]) -> None:
        """Set out from some nodes. What was consulted so far is kept."""
        self.cut |= len(starts) > self._cap
        self.ends = list(starts[: self._cap])
        for stage in stages:
            self.follow(stage)

    def follow(self, stage: Stage) -> None:
        """Take one more stage."""
        if stage.hops:
            step = self._cross(self.ends, stage.hops)
            if stage.edge:
                properties = properties_of(self.graph, step.rows)
                step = step.where(stage.edge(properties.get(row, {})) for row in step.rows)
            if stage.onward:
                previous = set(self.steps[-1].sources)
                step = step.where(target not in previous for target in step.targets)
            self.ends = [node for node, _ in Counter(step.targets).most_common()]
            self.steps.append(step)
            self._reasons.append({})
            self.__dict__.pop("_backwards", None)
        for test in stage.tests:
            self._test(test)
        if stage.order:
            self._order(stage.order)

    def consult(self, nodes: Sequence[int], hops: Hops) -> Step:
        """Give edges beside the path, whose facts can then support an answer."""
        self._consulted.append(step := self._cross(nodes, hops))
        return step

    def values_of(self, step: Step) -> dict[int, Value]:
        """Give the values that edges lead to, noting a stray "about 12" among numbers."""
        shown = node_values(self.graph, set(step.targets))
        self.mixed |= (
            len(set(map(type, shown.values()))) > 1 and len({sort_key(v)[0] for v in shown.values()}) > 1
        )
        return shown

    def path(self, end: int) -> list[Triple]:
        """Give the facts on one path to an end, each node's followed by those that let it pass."""
        path: list[Triple] = []
        for step, arrivals, reasons in self._backwards:
            if reasons:
                path += reversed(reasons.get(end, ()))
            path.append(step.triples[at := arrivals[end]])
            end = step.sources[at]
        path += reversed(self._reasons[0].get(end, ()))
        return path[::-1]

    def triples(self) -> Iterator[Triple]:
        """Give every edge that is on a path to an end, first hop first."""
        wanted, kept = set(self.ends), []
        for step in reversed(self.steps):
            useful = list(map(wanted.__contains__, step.targets))
            wanted = set(compress(step.sources, useful))
            kept.append(compress(step.triples, useful))
        return chain(*reversed(kept))

    def rows(self, triples: Container[Triple]) -> Iterator[int]:
        """Give the fact rows of those of the triples that this walk saw."""
        for step in (*self.steps, *self._consulted):
            yield from compress(step.rows, map(triples.__contains__, step.triples))

    @cached_property
    def _backwards(self) -> list[tuple[Step, dict[int, int], dict[int, list[Triple]]]]:
        """Each step, last first, with the first edge into each of its targets."""
        return [
            (step, dict(zip(reversed(step.targets), reversed(range(len(step.rows))), strict=True)), reasons)
            for step, reasons in zip(reversed(self.steps), reversed(self._reasons), strict=False)
        ]

    def _cross(self, nodes: Sequence[int], hops: Hops) -> Step:
        frontier, step = np.array(nodes, np.int64), Step([], [], [], [])
        each = max(8 * self._cap // max(len(nodes), 8), 1)  # Several hubs must not multiply the work.
        for hop in hops if len(nodes) else ():
            edges = self.graph.edges(frontier, hop, each + 1)
            if len(edges.owners) > each and np.bincount(edges.owners).max() > each:
                # The frontier is lopsided, and the whole of it may still fit.
                sizes = np.bincount(edges.owners)
                edges = self.graph.edges(
                    frontier, hop, wider := max(each, self._cap // int((sizes > each).sum())) + 1
                )
                self.cut |= bool(np.bincount(edges.owners).max() >= wider)
            if len(edges.owners) > self._cap:
                self.cut = True
                edges = edges.take(edges.owners.argsort(kind="stable"))
                edges = edges.take(ranks(edges.owners).argsort(kind="stable")[: self._cap])
            sources, targets = frontier[edges.owners].tolist(), edges.targets.tolist()
            step.sources.extend(sources)
            step.targets.extend(targets)
            subjects, objects = (targets, sources) if hop & 1 else (sources, targets)
            step.triples.extend(zip(subjects, repeat(hop >> 1), objects))
            step.rows.extend(edges.facts.tolist())
        return step

    def _values(self, hops: Hops, counted: bool) -> Iterable[tuple[int, Any, list[Triple]]]:
        """Give each end with each value that it has along `hops`, and the facts that say so."""
        if not hops:
            shown = node_values(self.graph, self.ends)
            return [(node, shown[node], []) for node in self.ends]
        step = self.consult(self.ends, hops)
        if counted:
            neighbours: dict[int, dict[int, Triple]] = {node: {} for node in self.ends}
            for source, target, triple, _ in zip(*step, strict=True):
                neighbours[source][target] = triple
            return [(node, len(own), list(own.values())) for node, own in neighbours.items()]
        shown = self.values_of(step)
        return [(source, shown[target], [triple]) for source, target, triple, _ in zip(*step, strict=True)]

    def _test(self, test: Test) -> None:
        accept = test.accept
        if callable(accept):
            passed = {
                node: why for node, value, why in self._values(test.hops, test.counted) if accept(value)
            }
        elif test.hops:
            edges = zip(*self.consult(self.ends, test.hops), strict=True)
            passed = {
                source: [triple] for source, target, triple, _ in edges if accept is None or target in accept
            }
        else:
            passed = {node: [] for node in self.ends if accept is None or node in accept}
        self._keep([node for node in self.ends if (node in passed) != test.negated], passed)

    def _order(self, order: Order) -> None:
        entries = [
            (sort_key(value), node, why) for node, value, why in self._values(order.hops, order.counted)
        ]
        # A stray "n/a" among numbers is not the largest of them.
        entries.sort(key=lambda entry: entry[0], reverse=order.descending)
        entries.sort(key=lambda entry: entry[0][0])
        best: dict[int, tuple[Any, list[Triple]]] = {}
        for key, node, why in entries:
            best.setdefault(node, (key, why))
        ranked = list(best)
        if order.limit is None:
            ranked += [node for node in self.ends if node not in best]
        elif len(ranked) > order.limit:
            last = best[ranked[order.limit - 1]][0]
            ranked = [
                node
                for at, node in enumerate(ranked)
                if at < order.limit or (order.ties and best[node][0] == last)
            ]
        self._keep(ranked, {node: best[node][1] for node in ranked if node in best})

    def _keep(self, nodes: list[int], reasons: dict[int, list[Triple]]) -> None:
        self.ends = nodes
        for node in nodes:
            if why := reasons.get(node):
                self._reasons[-1].setdefault(node, []).extend(why)

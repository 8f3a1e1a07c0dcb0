"""Running a `Query`."""

import math
from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any

from agentkit.errors import InputError
from agentkit.knowledge.evidence import Evidence
from agentkit.knowledge.graph import findings
from agentkit.knowledge.graph.decoding import Triple, holders, node_values
from agentkit.knowledge.graph.findings import Finding
from agentkit.knowledge.graph.plan import Order, Stage, Test, sort_key
from agentkit.knowledge.graph.shortest import shortest
from agentkit.knowledge.graph.walk import Walk
from agentkit.knowledge.query import Id, Query, Step, Where
from agentkit.knowledge.reading.scene import Scene
from agentkit.knowledge.retrieval.conditions import Condition
from agentkit.knowledge.retrieval.resolving import Resolver

MOST_EDGES = 500_000  # For each hop.


def run_query(scene: Scene, query: Query | Mapping[str, Any]) -> Evidence:
    """Give the exact result with its facts. It is confident unless it was cut or met stray values."""
    if not isinstance(query, Query | Mapping):
        raise InputError(
            f"query takes a Query or its fields, not {query!r:.60}. For a question, use retrieve."
        )
    query = query if isinstance(query, Query) else Query(**{str(key): value for key, value in query.items()})
    run = _Run(scene)
    found = run.shortest(query) if query.shortest_to is not None else run.conclude(query, run.ends(query))
    for condition in run.conditions:
        condition.check()
    order = dict.fromkeys(chain.from_iterable(finding.support for finding in found))
    rows = [*run.rows, *(row for walk in run.walks for row in walk.rows(order))]
    cut = run.cut or any(walk.cut for walk in run.walks)
    answers, facts = findings.to_records(scene.graph, found, order, rows, 0.5 if cut else 1.0)
    if query.group_by:
        answers = [a._replace(text=f"{a.value[0]}: {findings.text_of(a.value[1])}") for a in answers]
    return Evidence("full", answers, not (cut or any(walk.mixed for walk in run.walks)), facts, truncated=cut)


class _Run:
    """The walks that one query takes."""

    def __init__(self, scene: Scene) -> None:
        self.graph, self.resolve = scene.graph, Resolver(scene)
        self.walks: list[Walk] = []
        self.conditions: list[Condition] = []
        self.rows: list[int] = []
        self.cut = False

    def ends(self, query: Query) -> Walk:
        """Follow the path, then apply set operations, conditions, order and limit."""
        walk = self._walk(self._starts(query), [self._stage(step) for step in query.path])
        if query.unite or query.intersect or query.subtract:
            reasons = _paths(walk)
            for other in query.unite:
                reasons = reasons | _paths(self._listing(other)) | reasons
            for paths in (_paths(self._listing(other)) for other in query.intersect):
                reasons = {node: [*why, *paths[node]] for node, why in reasons.items() if node in paths}
            for gone in (set(self._listing(other).ends) for other in query.subtract):
                reasons = {node: why for node, why in reasons.items() if node not in gone}
            walk = self._walk(list(reasons), [], reasons)
        walk.follow(Stage(tests=list(map(self._test, query.where))))
        if query.sort_by or (query.descending and not query.group_by):
            counted = (query.sort_by or "").startswith("#")
            hops = self.resolve.hops(query.sort_by[counted:]) if query.sort_by else ()
            walk.follow(Stage(order=Order(hops, query.descending, counted=counted)))
        if not query.group_by:
            del walk.ends[query.limit or len(walk.ends) :]
        return walk

    def conclude(self, query: Query, walk: Walk) -> list[Finding]:
        """List the ends, test them, or aggregate them whole or by group."""
        if not query.aggregate:
            self._select(query, walk)
            return (
                findings.listed(walk)
                if query.reaches is None
                else [findings.reaches(walk, self.resolve.one(query.reaches))]
            )
        measure: Callable[[list[int]], Finding | None]
        if query.aggregate == "count" and not query.select:
            measure = lambda members: findings.count(walk, members)  # noqa: E731
        else:
            measure = findings.aggregator(walk, query.aggregate, self.resolve.hops(query.select or ""))
        if not query.group_by:
            return [total] if (total := measure(walk.ends)) else []
        groups: dict[int, dict[int, Triple]] = {}
        for member, key, triple, _ in zip(
            *walk.consult(walk.ends, self.resolve.hops(query.group_by)), strict=True
        ):
            groups.setdefault(key, {})[member] = triple
        keys = node_values(self.graph, groups)
        totals = [
            Finding(None, (keys[key], total.value), [*members.values(), *total.support])
            for key, members in groups.items()
            if (total := measure(list(members)))
        ]
        return sorted(totals, key=lambda group: sort_key(group.value[1]), reverse=query.descending)[
            : query.limit
        ]

    def shortest(self, query: Query) -> list[Finding]:
        """Give the length of the shortest path, if there is one."""
        goals, stage = set(self.resolve.one(query.shortest_to)), self._stage(query.path[0])
        if query.weight:
            weighted, allowed = self._condition(Where(query.weight, ">=", -math.inf)), stage.edge
            stage.edge = lambda properties: (
                weighted.holds_on(properties) and (not allowed or allowed(properties))
            )
        found, self.rows, self.cut = shortest(
            self.graph, self._starts(query), goals, stage, query.weight, MOST_EDGES
        )
        return [found] if found else []

    def _listing(self, query: Query) -> Walk:
        self._select(query, walk := self.ends(query))
        return walk

    def _select(self, query: Query, walk: Walk) -> None:
        if query.select:
            place = {node: at for at, node in enumerate(walk.ends)}
            walk.follow(Stage(self.resolve.hops(query.select)))
            edges = sorted(zip(*walk.steps[-1][:2], strict=True), key=lambda edge: place[edge[0]])
            walk.ends = list(dict.fromkeys(target for _, target in edges))

    def _walk(
        self, starts: list[int], stages: list[Stage], reasons: dict[int, list[Triple]] | None = None
    ) -> Walk:
        self.walks.append(walk := Walk(self.graph, starts, stages, MOST_EDGES, reasons))
        return walk

    def _starts(self, query: Query) -> list[int]:
        members = None if query.type is None else self.resolve.members(query.type)
        if query.start:
            among = None if members is None else set(members)
            return list(dict.fromkeys(node for name in query.start for node in self.resolve.one(name, among)))
        if members is not None or query.unite:
            return members or []
        needed = next(where.relation for where in query.where if where.relation and where.op != "!=")
        return holders(self.graph, self.resolve.hops(needed))

    def _stage(self, step: str | Step) -> Stage:
        if isinstance(step, str):
            return Stage(self.resolve.hops(step))
        if any(where.relation is None for where in step.edge):
            raise InputError("A condition on an edge needs the property's name as its `relation`.")
        tests = list(map(self._condition, step.edge))

        def fits(properties: Mapping[str, Any]) -> bool:
            return all([test.holds_on(properties) for test in tests])  # noqa: C419 (each must see each edge)

        return Stage(
            self.resolve.hops(step.relation), list(map(self._test, step.where)), edge=fits if tests else None
        )

    def _condition(self, where: Where) -> Condition:
        self.conditions.append(condition := Condition(where))
        return condition

    def _test(self, where: Where) -> Test:
        counted = (where.relation or "").startswith("#")
        hops = self.resolve.hops(where.relation[counted:]) if where.relation else ()
        wanted = where.value if isinstance(where.value, list) else [where.value]
        if (
            not counted
            and where.op in ("=", "!=", "in")
            and all(isinstance(value, str | Id) for value in wanted)
        ):
            # Names go through aliases. Text that is not a name, such as a long value or a date, is compared.
            if all(named := [self.resolve.nodes(value) for value in wanted]):
                return Test(hops, set(chain(*named)), where.op == "!=")
            for value, nodes in zip(wanted, named, strict=True):
                if not nodes and (
                    isinstance(value, Id) or (sort_key(value)[0] == 2 and len(str(value)) < 100)
                ):
                    self.resolve.one(value)
        return Test(hops, self._condition(where).accepts, where.op == "!=", counted)


def _paths(walk: Walk) -> dict[int, list[Triple]]:
    return {end: walk.path(end) for end in walk.ends}

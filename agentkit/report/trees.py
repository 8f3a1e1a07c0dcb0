"""Facts as trees that grow from where the question starts.

A graph of a hundred facts has too many crossings to read. So each fact is one edge of a tree, and a name
that is reached a second time is repeated, as a leaf.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import NamedTuple

from agentkit.knowledge.records import Answer, Entity, Fact, Literal, Value

Key = tuple[str, str | None]


class Edge(NamedTuple):
    """A fact, and how it bears on the answers."""

    fact: Fact
    on_path: bool
    predicted: bool


class Branch(NamedTuple):
    """What the edges that share one label have in common."""

    relation: str
    outward: bool
    on_path: bool
    predicted: bool


@dataclass(slots=True)
class Node:
    """A name or a value, and the fact that leads to it."""

    text: str
    fact: Fact | None = None
    is_answer: bool = False
    is_repeat: bool = False
    branches: dict[Branch, list["Node"]] = field(default_factory=dict)


def edges(facts: Sequence[Fact], answers: Sequence[Answer]) -> list[Edge]:
    """Give each fact once, the answers' paths first. No source states the predicted part of a path."""
    found: dict[Fact, Edge] = {}
    for answer in answers:
        for fact in answer.facts:
            found.setdefault(fact, Edge(fact, True, answer.predicted and not fact.sources))
    for fact in facts:
        found.setdefault(fact, Edge(fact, False, False))
    return list(found.values())


def grow(edges: Sequence[Edge], answers: Sequence[Answer]) -> list[Node]:
    """Give trees that hold each edge once. The answers' paths are followed before anything else."""
    around: defaultdict[Key, list[tuple[int, bool]]] = defaultdict(list)
    for at, (fact, _, _) in enumerate(edges):
        around[_key(fact.subject)].append((at, True))
        if _is_name(fact.object):
            around[_key(fact.object)].append((at, False))
    namesakes = Counter(name for name, _ in around)
    sought = {_key(a.value if isinstance(a.value, Entity) else a.text) for a in answers}
    starts = {answer.facts[0]: _start(answer) for answer in reversed(answers) if answer.facts}
    nodes: dict[Key, Node] = {}
    waiting: list[tuple[bool, int, int, bool, Key]] = []
    roots, drawn = [], set()

    def reach(end: Value, edge: Edge | None, depth: int) -> Node:
        name, id = key = _key(end)
        text = f"{name} ({id})" if id is not None and namesakes[name] > 1 else name
        node = Node(text, edge.fact if edge else None, bool(edge and edge.on_path) and key in sought)
        if edge is None or _is_name(end):
            node.is_repeat = nodes.setdefault(key, node) is not node
            for at, outward in around.pop(key, ()):
                heappush(waiting, (not edges[at].on_path, depth, at, outward, key))
        return node

    for first, (fact, on_path, _) in enumerate(edges):
        if first not in drawn:
            ends = [fact.subject, fact.object] if _is_name(fact.object) else [fact.subject]
            busiest = max(ends, key=lambda end: len(around.get(_key(end), ())))
            if _key(start := starts.get(fact, busiest)) not in nodes:
                roots.append(reach(start, None, 0))
        # Other facts wait until every path has its place, or they could take a path's names elsewhere.
        paths_left = on_path and first + 1 < len(edges) and edges[first + 1].on_path
        while waiting and not (paths_left and waiting[0][0]):
            _, depth, at, outward, key = heappop(waiting)
            if at not in drawn:
                drawn.add(at)
                edge = edges[at]
                child = reach(edge.fact.object if outward else edge.fact.subject, edge, depth + 1)
                branch = Branch(edge.fact.relation, outward, edge.on_path, edge.predicted)
                nodes[key].branches.setdefault(branch, []).append(child)
    return roots


def _start(answer: Answer) -> Value:
    """Give the end of a path's first fact that leads neither onward nor to the answer."""
    first, *rest = answer.facts
    onward = {str(end) for fact in rest[:1] for end in fact[:3:2]} or {answer.text}
    return first.object if str(first.subject) in onward and _is_name(first.object) else first.subject


def _key(end: Value) -> Key:
    return str(end), end.id if isinstance(end, Entity) else None


def _is_name(end: Value) -> bool:
    """Two facts with the same number or date are not thereby related."""
    return isinstance(end, str) and not isinstance(end, Literal)

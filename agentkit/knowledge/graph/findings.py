"""From the ends of a walk to answers: listed, counted, summed or tested."""

import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from agentkit.errors import InputError
from agentkit.knowledge.graph.decoding import Triple, facts_of
from agentkit.knowledge.graph.plan import Hops, sort_key, typed
from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.graph.walk import Walk
from agentkit.knowledge.records import Answer, Fact
from agentkit.knowledge.store.terms import LAST_BUILTIN

_SHOWN = 500  # Members whose facts support a count or a sum.


class Finding(NamedTuple):
    """A node, or else a value that was computed, with the facts behind it."""

    node: int | None
    value: Any
    support: list[Triple]


def listed(walk: Walk) -> list[Finding]:
    """Give each end."""
    return [Finding(end, None, walk.path(end)) for end in walk.ends]


def reaches(walk: Walk, targets: Container[int]) -> Finding:
    """Say whether any target is an end. A no is supported by the ends that there are."""
    hits = [end for end in walk.ends if end in targets]
    return Finding(None, bool(hits), _support(walk, hits[:1] or walk.ends))


def count(walk: Walk, members: Sequence[int]) -> Finding:
    """Count some ends."""
    return Finding(None, len(members), _support(walk, members))


def aggregator(walk: Walk, operation: str, hops: Hops) -> Callable[[Sequence[int]], Finding | None]:
    """Make a function that gives the sum, average, min or max of what some ends have along `hops`.

    Two members with the same value both count. It gives None if no member has a fitting value.
    """
    step = walk.consult(walk.ends, hops)
    shown = walk.values_of(step)
    held: dict[int, dict[Triple, Any]] = {}
    for source, target, triple, _ in zip(*step, strict=True):
        if sort_key(shown[target])[0] <= {"count": 2, "min": 1, "max": 1}.get(operation, 0):
            held.setdefault(source, {})[triple] = shown[target]

    if step.rows and not held:
        raise InputError(f"Cannot take the {operation} of values such as {shown[step.targets[0]]!r:.60}.")

    def aggregate(members: Sequence[int]) -> Finding | None:
        if not (found := [value for member in members for value in held.get(member, {}).values()]):
            return Finding(None, 0, []) if operation == "count" else None
        why = chain.from_iterable((*walk.path(member), *held.get(member, ())) for member in members[:_SHOWN])
        return Finding(None, combine(operation, found), list(dict.fromkeys(why)))

    return aggregate


def combine(operation: str, values: Sequence[Any]) -> Any:
    """Give the sum, average, min or max of some values, or count the distinct ones."""
    if operation == "count":
        return len(set(values))
    if operation in ("min", "max"):
        return (min if operation == "min" else max)(values, key=sort_key)
    numbers = list(map(typed, values))
    total = sum(numbers) if all(isinstance(number, int) for number in numbers) else math.fsum(numbers)
    return total if operation == "sum" else total / len(numbers)


def text_of(value: Any) -> str:
    """Give a computed value as a person would write it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def to_records(
    graph: Graph,
    findings: Sequence[Finding],
    order: Mapping[Triple, None],
    rows: Iterable[int],
    confidence: float,
) -> tuple[list[Answer], list[Fact]]:
    """Give answers, and the facts in `rows`: those in `order` first."""
    facts, shown = facts_of(graph, rows, [finding.node for finding in findings if finding.node is not None])
    answers = []
    for node, value, support in findings:
        path = tuple([facts[triple][0] for triple in dict.fromkeys(support) if triple[1] > LAST_BUILTIN])
        text = text_of(value) if node is None else str(value := shown[node])
        answers.append(Answer(text, confidence, path, False, value))
    return answers, [fact for triple in {**order, **facts} for fact in facts.get(triple, ())]


def _support(walk: Walk, members: Sequence[int]) -> list[Triple]:
    return list(dict.fromkeys(chain.from_iterable(map(walk.path, members[:_SHOWN]))))

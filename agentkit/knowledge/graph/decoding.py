"""From node ids and fact rows back to the records that users see."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from agentkit.knowledge import values
from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.records import NO_PROPERTIES, Entity, Fact, Value, local_name
from agentkit.knowledge.store import terms
from agentkit.knowledge.store.log import Array

Triple = tuple[int, int, int]
"""The ids of a subject, a relation and an object."""


def node_values(graph: Graph, nodes: Collection[int]) -> dict[int, Value]:
    """Give each node or relation as a name, an Entity or a typed value."""
    found: dict[int, Value] = {}
    labelled: dict[int, str | None] = {}
    plain_labels = terms.HAS_TYPE in graph.counts or terms.HAS_ALIAS in graph.counts
    for node, (kind, text) in graph.terms(np.fromiter(nodes, np.int64, len(nodes))).items():
        if kind == values.NAME:
            found[node] = text
            if plain_labels:
                labelled[node] = None
        elif kind == terms.ID:
            found[node] = labelled[node] = text
        elif kind.startswith(terms.RELATION):
            found[node] = Entity(text, kind.partition("^")[2]) if "^" in kind else text
        else:
            found[node] = values.decode(kind, text)
    if labelled:
        ids = np.fromiter(labelled, np.int64, len(labelled))
        names, aliases, types = (
            labels(graph, ids, r) for r in (terms.HAS_NAME, terms.HAS_ALIAS, terms.HAS_TYPE)
        )
        for at, (node, identity) in enumerate(labelled.items()):
            if identity is not None and at not in names and at in aliases and (key := _key(graph, node)):
                found[node] = values.decode(*key)
            elif identity is not None or at in aliases or at in types:
                *earlier, name = names.get(at, [str(found[node])])  # The latest name is shown.
                if earlier and identity and "/" in identity and name == local_name(identity):
                    earlier[-1], name = name, earlier[-1]  # A file that only cites an IRI renames nothing.
                found[node] = Entity(name, identity, types.get(at, ()), [*earlier, *aliases.get(at, ())])
    return found


def _key(graph: Graph, node: int) -> terms.Term | None:
    """Give the cell that links to an entity. It is shown where the entity's own table is hidden."""
    aliases = graph.terms(graph.raw_edges(np.array([node]), 2 * terms.HAS_ALIAS).targets)
    return min((term for term in aliases.values() if term[0] != terms.ALIAS), default=None)


def labels(graph: Graph, nodes: Array, relation: int) -> dict[int, list[str]]:
    """Map the index of each node that has names, aliases or types to them, oldest first."""
    if relation not in graph.counts:
        return {}
    edges = graph.edges(nodes, 2 * relation)
    texts = graph.terms(edges.targets)
    order = edges.facts.argsort()
    found: dict[int, dict[str, None]] = {}
    for owner, target in zip(edges.owners[order].tolist(), edges.targets[order].tolist(), strict=True):
        found.setdefault(owner, {})[texts[target][1]] = None
    return {owner: list(own) for owner, own in found.items()}


def statements(graph: Graph, rows: Array) -> Iterator[tuple[Triple, str, str]]:
    """Give the ids, the properties as JSON and the source of each fact row, segment by segment."""
    for part in graph.parts:
        table = part.facts
        own = rows - part.first
        if len(graph.parts) > 1:
            own = own[(own >= 0) & (own < len(table.ids))]
        if len(own):
            ends = (
                graph.canonical(table.subjects[own]),
                table.relations[own],
                graph.canonical(table.objects[own]),
            )
            properties = table.properties(own)
            yield from zip(
                zip(*(column.tolist() for column in ends), strict=True),
                [properties.get(row, "") for row in own.tolist()] if properties else [""] * len(own),
                map(graph.sources.__getitem__, table.origins[own].tolist()),
                strict=True,
            )


def properties_of(graph: Graph, rows: Iterable[int]) -> dict[int, dict[str, Any]]:
    """Give the properties of those fact rows that have any."""
    numbers = np.fromiter(rows, np.int64)
    return {
        part.first + row: values.decode_properties(text)
        for part in graph.parts
        for row, text in part.facts.properties(numbers - part.first).items()
    }


def facts_of(
    graph: Graph, rows: Iterable[int] | Array, nodes: Iterable[int] = ()
) -> tuple[dict[Triple, list[Fact]], dict[int, Value]]:
    """Give the facts in these rows, parallel edges together, and the values of their nodes and of `nodes`.

    A fact that two sources state is one.
    """
    stated: dict[tuple[Triple, str], tuple[str, ...]] = {}
    numbers = rows if isinstance(rows, np.ndarray) else np.fromiter(rows, np.int64)
    for triple, properties, source in statements(graph, numbers):
        if triple[1] <= terms.LAST_BUILTIN:
            continue
        known = stated.get(key := (triple, properties))
        stated[key] = tuple(sorted({*known, source})) if known else (source,)
    shown = node_values(graph, {node for triple, _ in stated for node in triple}.union(nodes))
    found: dict[Triple, list[Fact]] = {}
    for (triple, properties), sources in stated.items():
        subject, relation, target = triple
        parts = (
            shown[subject],
            shown[relation],
            shown[target],
            values.decode_properties(properties) if properties else NO_PROPERTIES,
            sources,
        )
        found.setdefault(triple, []).append(tuple.__new__(Fact, parts))  # Half the cost of calling Fact.
    return found, shown


def holders(graph: Graph, hops: Collection[int]) -> list[int]:
    """Give every node that has any of these hops."""
    found = [np.zeros(0, np.int32)]
    for part in graph.parts:
        for hop in hops:
            rows = (part.facts.relations == hop >> 1).nonzero()[0]
            found.append((part.facts.objects if hop & 1 else part.facts.subjects)[rows[part.visible(rows)]])
    return list(np.unique(graph.canonical(np.concatenate(found))).tolist())


def type_names(graph: Graph) -> dict[int, str]:
    """Give the term and name of every type in use."""
    kinds = np.array(holders(graph, [2 * terms.HAS_TYPE + 1]), np.int64)
    return {term: name for term, (_, name) in graph.terms(kinds).items()}


def of_type(graph: Graph, kinds: Iterable[int]) -> list[int]:
    """Give every entity that has any of these types."""
    edges = graph.raw_edges(np.fromiter(kinds, np.int64), 2 * terms.HAS_TYPE + 1)
    return list(np.unique(graph.canonical(edges.targets)).tolist())


def all_entities(graph: Graph) -> list[Entity]:
    """Give every visible entity that has an id, a type or an alias, whether or not any fact uses it."""
    nodes = []
    for part in graph.parts:
        own = (part.facts.relations <= terms.HAS_TYPE).nonzero()[0]
        nodes.append(graph.canonical(part.facts.subjects[own[part.visible(own)]].astype(np.int64)))
    shown = node_values(graph, np.unique(np.concatenate(nodes)).tolist())
    return [value for value in shown.values() if isinstance(value, Entity)]


def all_facts(graph: Graph) -> list[Fact]:
    """Give every visible fact, oldest first."""
    rows = []
    for part in graph.parts:
        own = (part.facts.relations > terms.LAST_BUILTIN).nonzero()[0]
        rows.append(own[part.visible(own)] + part.first)
    return [fact for parallel in facts_of(graph, np.concatenate(rows))[0].values() for fact in parallel]

"""DGL graphs, in and out. DGL holds only tensors, so a graph's `vocabulary` says what its numbers mean."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from agentkit.errors import MissingExtraError
from agentkit.knowledge import values
from agentkit.knowledge.formats import property_graph
from agentkit.knowledge.formats.input import Input
from agentkit.knowledge.formats.property_graph import Edge, Node, identity
from agentkit.knowledge.records import Entity, Fact, Value


class Vocabulary(NamedTuple):
    """What `ndata["node"]`, `edata["relation"]` and `edata["properties"]` index."""

    nodes: list[Value]
    relations: list[str]
    properties: list[Mapping[str, Any]]


def build(facts: Sequence[Fact], entities: Iterable[Entity]) -> Any:
    """Make a homogeneous graph with an edge for each fact, the form that `RelGraphConv` takes."""
    os.environ.setdefault("DGLBACKEND", "pytorch")  # Else DGL prints a notice and writes to the home folder.
    try:
        import dgl
        import torch
    except ImportError as error:
        raise MissingExtraError("DGL, which installs on Python 3.11 only,", "dgl") from error
    nodes = property_graph.nodes_of(facts, entities)
    numbers = {node: number for number, node in enumerate(nodes)}
    relations: dict[tuple[str, str | None], int] = {}
    properties = {"": 0}  # DGL fills the features of an added edge with 0.
    rows = [
        (
            numbers[identity(fact.subject)],
            numbers[identity(fact.object)],
            relations.setdefault((fact.relation, getattr(fact.relation, "id", None)), len(relations)),
            properties.setdefault(values.encode_properties(fact.properties), len(properties)),
        )
        for fact in facts
    ]
    columns = torch.tensor(rows, dtype=torch.int64).reshape(-1, 4).T.contiguous()
    graph = dgl.graph((columns[0], columns[1]), num_nodes=len(nodes))
    graph.ndata["node"] = torch.arange(len(nodes))
    graph.edata["relation"], graph.edata["properties"] = columns[2], columns[3]
    graph.vocabulary = Vocabulary(
        list(nodes.values()), [name for name, _ in relations], list(map(values.decode_properties, properties))
    )
    return graph


def read(graph: Any, given: Input) -> Iterator[object]:
    """Give the facts of a graph that `build` made, or the nodes and edges of any other by their types."""
    if not graph.is_homogeneous or "node" not in graph.ndata:
        yield from property_graph.read(_parts(graph), given)
        return
    if not isinstance(known := getattr(graph, "vocabulary", None), Vocabulary):
        raise given.error("this DGL graph has lost its names. Set graph.vocabulary to that of its parent.")
    try:
        nodes = [known.nodes[number] for number in graph.ndata["node"].tolist()]
        yield from (node for node in nodes if isinstance(node, Entity))
        columns = (*graph.edges(), graph.edata["relation"], graph.edata["properties"])
        for source, target, relation, held in zip(*(column.tolist() for column in columns), strict=True):
            yield nodes[source], known.relations[relation], nodes[target], known.properties[held]
    except LookupError as error:
        raise given.error(f"this DGL graph does not match its vocabulary ({error}).") from error


def _parts(graph: Any) -> Iterator[Node | Edge]:
    for kind in graph.ntypes:
        attributes = {} if kind == "_N" else {"type": kind}  # DGL's names for "no type" are _N and _E.
        for number in range(graph.num_nodes(kind)):
            name = f"{attributes.get('type', 'node')} {number}"
            yield Node(f"{kind}/{number}", attributes | {"name": name})
    for start, relation, end in graph.canonical_etypes:
        attributes = {} if relation == "_E" else {"relation": relation}
        sources, targets = graph.edges(etype=(start, relation, end))
        for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
            yield Edge(f"{start}/{source}", f"{end}/{target}", attributes)

"""NetworkX graphs, in and out."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import networkx as nx

from agentkit.knowledge.formats import property_graph
from agentkit.knowledge.formats.input import Input
from agentkit.knowledge.formats.property_graph import Edge, Node, identity
from agentkit.knowledge.records import Entity, Fact
from agentkit.knowledge.values import encode_properties


def read(graph: Any, given: Input) -> Iterator[object]:
    """Give the entities and facts of a graph of any of the four classes."""
    nodes = (Node(*node) for node in graph.nodes(data=True))
    edges = (
        Edge(source, target, held, graph.is_directed()) for source, target, held in graph.edges(data=True)
    )
    return property_graph.read(chain(nodes, edges), given)


def build(facts: Sequence[Fact], entities: Iterable[Entity] = ()) -> nx.MultiDiGraph:
    """Make a graph with an edge for each distinct fact."""
    graph = nx.MultiDiGraph()
    # Fact's own equality would take the name "1995" for the text, and 1 for True.
    distinct = {(*map(identity, fact[:3]), encode_properties(fact.properties)): fact for fact in facts}
    # Attributes are not passed as keywords, where one named `key` would be taken for the edge's own.
    for part in property_graph.parts_of(list(distinct.values()), entities):
        if isinstance(part, Node):
            graph.add_nodes_from([(part.key, part.attributes)])
        else:
            graph.add_edges_from([part[:3]])
    return graph

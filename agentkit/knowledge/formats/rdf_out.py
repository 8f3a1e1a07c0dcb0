"""Facts and entities as N-Triples."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from agentkit.knowledge import values
from agentkit.knowledge.formats import rdf_terms
from agentkit.knowledge.formats.rdf import Labels
from agentkit.knowledge.formats.rdf_terms import ALIAS, LABEL, RDF, REIFIED, TYPE, WRITTEN, Node
from agentkit.knowledge.records import Entity, Fact, Literal


def write(facts: Sequence[Fact], entities: Iterable[Entity], path: Path) -> None:
    """Write each fact as a triple, with the labels, types and properties that the triples do not state."""
    ox.serialize(_triples(facts, entities), path, ox.RdfFormat.N_TRIPLES)


def _triples(facts: Sequence[Fact], entities: Iterable[Entity]) -> Iterator[ox.Triple]:
    stated: dict[ox.Triple, list[dict[str, Any]]] = {}
    named: dict[Node, str] = {}
    labels = Labels()
    for fact in facts:
        properties = dict(fact.properties)
        value = properties.pop(WRITTEN) if isinstance(properties.get(WRITTEN), Literal) else fact.object
        subject, predicate = rdf_terms.to_node(fact.subject), rdf_terms.to_predicate(fact.relation)
        target = rdf_terms.to_object(value)
        stated.setdefault(ox.Triple(subject, predicate, target), []).append(properties)
        labels.note(
            _key(subject), predicate.value, target if isinstance(target, ox.Literal) else _key(target)
        )
        for node, end in ((subject, fact.subject), (target, value)):
            if isinstance(end, str) and not isinstance(end, Literal) and not isinstance(node, ox.Literal):
                named[node] = end
        if not rdf_terms.own_parts(predicate.value):
            named.setdefault(predicate, str(fact.relation))
    named.update((rdf_terms.to_node(entity), entity) for entity in entities)
    # These come first because, of two equally good labels, a reader takes the first.
    for node, name in named.items():
        yield from _labels(node, name, labels)
    numbers = count(1)
    for triple, parallel in stated.items():
        yield triple
        for properties in parallel if any(parallel) else ():
            reifier = rdf_terms.own("fact", str(next(numbers)))
            text = ox.Literal(
                values.encode_properties(properties) or "{}", datatype=ox.NamedNode(f"{RDF}JSON")
            )
            parts = (triple.subject, triple.predicate, triple.object, text)
            for role, part in zip(REIFIED, parts, strict=True):
                yield ox.Triple(reifier, ox.NamedNode(role), part)


def _labels(node: Node, name: str, labels: Labels) -> Iterator[ox.Triple]:
    entity = name if isinstance(name, Entity) else Entity(name)
    known = labels.entity(_key(node), None)
    nameless = isinstance(node, ox.BlankNode) and str(entity) == entity.id
    # Other tools cannot read a name out of one of our IRIs, so a plain name always gets its label.
    if not nameless and (str(entity) != str(known) or rdf_terms.own_parts(node.value)):
        yield ox.Triple(node, ox.NamedNode(LABEL), ox.Literal(str(entity)))
    for alias in entity.aliases:
        if alias not in known.aliases:
            yield ox.Triple(node, ox.NamedNode(ALIAS), ox.Literal(alias))
    for kind in entity.types:
        if kind not in known.types:
            yield ox.Triple(node, ox.NamedNode(TYPE), rdf_terms.own("type", kind))


def _key(node: Node) -> str:
    return node.value if isinstance(node, ox.NamedNode) else str(node)

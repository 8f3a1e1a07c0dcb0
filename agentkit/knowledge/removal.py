"""Removing sources, facts and documents."""

from collections.abc import Iterable

import numpy as np

from agentkit.errors import InputError
from agentkit.knowledge import links, values
from agentkit.knowledge.graph.decoding import statements
from agentkit.knowledge.graph.tables import LAST_HOP
from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.live.replica import Write
from agentkit.knowledge.store import terms
from agentkit.knowledge.store.log import Array, removed_since
from agentkit.knowledge.store.statements import fact_terms
from agentkit.knowledge.store.terms import Term


def remove(
    write: Write, source: str | None, facts: Iterable[object] | None, documents: Iterable[str] | None
) -> int:
    """Remove facts and documents, from one source if it is given; or else that whole source."""
    if source is None and facts is None and documents is None:
        raise InputError("Say what to remove: source=, facts= or documents=.")
    if not all(given is None or isinstance(given, Iterable) for given in (facts, documents)):
        raise InputError("facts must be a list of triples, and documents a list of ids.")
    if source is not None and not (isinstance(source, str) and values.is_unicode(source)):
        raise InputError(f"source must be one label, not {source!r:.80}.")
    graph = write.before.graph(None if source is None else frozenset([source]))
    if facts is None and documents is None:
        for origin in (gone := write.origins(source=source)):
            write.remove_origin(origin.id)
        links.update(write, gone)
        return sum(count for relation, count in graph.counts.items() if relation >= terms.HAS_PASSAGE)
    rows = [row for fact in facts or () for row in _fact_rows(write, graph, fact)]
    named = [documents] if isinstance(documents, str) else documents or ()
    ids = write.find((terms.DOCUMENT, str(document)) for document in named).values()
    rows += graph.raw_edges(np.fromiter(ids, np.int64), 2 * terms.HAS_PASSAGE).facts.tolist()
    chosen = np.unique(np.array(rows, np.int64))
    for part in graph.parts:
        own = chosen[(chosen >= part.first) & (chosen < part.first + len(part.facts.ids))]
        write.remove_rows(part.facts.ids[own - part.first].tolist())
    return len(removed_since(write.connection, write.before.mark))  # With what was extracted from them.


def _fact_rows(write: Write, graph: Graph, fact: object) -> list[int]:
    """Find the rows that state a fact. Given without properties, it stands for every parallel edge."""
    subject, (kind, name), target, properties = fact_terms(fact)
    ends = [_nodes(write, graph, term) for term in (subject, target)]
    relations = graph.terms(np.array([r for r in graph.counts if r > terms.LAST_BUILTIN], np.int64))
    rows: list[int] = []
    pairs = set()
    for relation, (own_kind, own_name) in relations.items():
        if own_name == name and kind in (own_kind, terms.RELATION):
            edges = graph.edges(ends[0], 2 * relation)
            edges = edges.take(np.isin(edges.targets, ends[1]))
            rows += edges.facts.tolist()
            pairs |= set((edges.owners << 32 | edges.targets & LAST_HOP).tolist())
    if len(pairs) > 1:
        raise InputError(
            f"{fact!r:.200} fits several namesakes. Give each end as Entity(name, id=…). Nothing was removed."
        )
    if len(fact) > 3:  # type: ignore[arg-type]
        rows.sort()
        stated = statements(graph, np.array(rows, np.int64))
        rows = [row for row, (_, own, _) in zip(rows, stated, strict=True) if own == properties]
    return rows


def _nodes(write: Write, graph: Graph, term: Term) -> Array:
    """Give what a term may mean. Plain text is a name, the entities that bear it, or a text value."""
    plain = term[0] == values.NAME
    found = np.fromiter(write.find([term, (values.TEXT, term[1])] if plain else [term]).values(), np.int64)
    return np.union1d(graph.canonical(found), graph.raw_edges(found, 2 * terms.HAS_NAME + 1).targets)

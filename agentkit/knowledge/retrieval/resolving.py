"""Finding the nodes, relations and types that a `Query` names, or saying what it may have meant."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np

from agentkit.errors import InputError
from agentkit.knowledge.graph.decoding import node_values, of_type, type_names
from agentkit.knowledge.graph.plan import Hops
from agentkit.knowledge.query import Id
from agentkit.knowledge.reading.linking import bearers, link
from agentkit.knowledge.reading.question import Question
from agentkit.knowledge.reading.scene import Scene
from agentkit.knowledge.records import Entity, Literal
from agentkit.knowledge.search.names import find, id_key, name_key
from agentkit.knowledge.search.words import fold, words
from agentkit.knowledge.store.terms import LAST_BUILTIN

_MOST = 1000


class Resolver:
    """Looks only at what the request may see, suggestions included."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._graph = scene, scene.graph

    def nodes(self, name: Any) -> list[int]:
        """Give what bears a name, alias, id or value. An exact spelling hides those that differ in case."""
        graph = self._graph
        key = id_key(name.id) if isinstance(name, Id) else name_key(words(text := _spelled(name)))
        _, terms = find(self._scene.names, [key], _MOST)
        if isinstance(name, Id):
            return list(terms[graph.present(terms)].tolist())
        spellings = graph.terms(terms)
        found = [(spellings[int(terms[at])][1], node) for at, node in bearers(graph, terms, _MOST)]
        exact = [node for spelling, node in found if spelling == text]
        return list(
            dict.fromkeys(exact or [node for spelling, node in found if fold(spelling) == fold(text)])
        )

    def one(self, name: Any, among: set[int] | None = None) -> list[int]:
        """Give the one thing that a name stands for, with its equals: 1995 as a number and as text."""
        nodes = [node for node in self.nodes(name) if among is None or node in among]
        if not nodes:
            raise InputError(
                f"Nothing{' of that type' * (among is not None)} is named {name!r}.{self._like(name)}"
            )
        shown = node_values(self._graph, nodes)
        known = [value for value in shown.values() if isinstance(value, Entity) and value.id]
        if known:  # A code stands for its entity, and not for the cell that holds it.
            nodes = [
                node
                for node in nodes
                if isinstance(shown[node], str) and not isinstance(shown[node], Literal)
            ]
        if len(nodes) > 1 and known:
            choices = ", ".join(
                f'{{"id": "{entity.id}"}} ({"/".join(entity.types) or entity})' for entity in known[:8]
            )
            raise InputError(f"{name!r} names {len(nodes)} entities. Give a `type`, or one of: {choices}.")
        return nodes

    def hops(self, relation: str) -> Hops:
        """Give the hops for `name`, `^name` or `~name`."""
        marked = relation not in self._relations and relation[:1] in ("^", "~")
        name = relation[marked:]
        if name not in self._relations:
            raise InputError(f"There is no relation {name!r}.{did_you_mean(name, self._relations)}")
        directions = {"^": (1,), "~": (0, 1)}[relation[0]] if marked else (0,)
        return tuple(2 * own + direction for own in self._relations[name] for direction in directions)

    def members(self, kind: str) -> list[int]:
        """Give every entity of a type."""
        types = type_names(self._graph)
        if not (wanted := [term for term, name in types.items() if name == kind]):
            raise InputError(f"There is no type {kind!r}.{did_you_mean(kind, types.values())}")
        return of_type(self._graph, wanted)

    @cached_property
    def _relations(self) -> dict[str, list[int]]:
        ids = np.array([relation for relation in self._graph.counts if relation > LAST_BUILTIN], np.int64)
        found: dict[str, list[int]] = {}
        for relation, (_, name) in self._graph.terms(ids).items():
            found.setdefault(name, []).append(relation)
        return found

    def _like(self, name: Any) -> str:
        mentions = link(Question(str(name)[:200]), self._scene, self._scene.lexicon.spelled, thorough=True)
        nodes = [node for mention in mentions for node in mention.nodes][:3]
        shown = node_values(self._graph, nodes)
        return _offer(dict.fromkeys(str(shown[node]) for node in nodes))


def _spelled(value: Any) -> str:
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Suggest the nearest of some names, or else list them."""
    folded = {fold(own): own for own in known}
    close = get_close_matches(fold(name), folded, n=3, cutoff=0.5)
    return _offer(folded[own] for own in close) or (
        f" There are: {', '.join(list(folded.values())[:20])}." if folded else ""
    )


def _offer(names: Iterable[str]) -> str:
    quoted = " or ".join(map(repr, names))
    return f" Did you mean {quoted}?" if quoted else ""

"""Nodes and edges with attributes, as GraphML and NetworkX hold them, to facts and back.

Going out, every fact is an edge and every value is a node. Such a node carries `agentkit_kind`,
so that reading it back infers nothing.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from agentkit.errors import InputError
from agentkit.knowledge import values
from agentkit.knowledge.formats.input import Input
from agentkit.knowledge.records import Entity, Fact, Literal, Value

UNNAMED_RELATION = "linked_to"
PARALLEL = "@parallel"
"""The property that numbers the repeats of an edge, which would otherwise be one fact."""

_KIND, _RELATION_ID, _PROPERTIES = "agentkit_kind", "agentkit_relation_id", "agentkit_properties"
# The attributes that TinkerPop, Neo4j, Gephi, Cytoscape and yEd use, best first, in lower case.
_NAMES = ("name", "title", "label", "code")
_TYPES = ("labelv", "labels", "types", "type")
_ALIASES = ("code", "alias", "aliases")
_RELATIONS = ("relation", "labele", "predicate", "label", "type", "interaction")
_SERIAL = re.compile(r"(n?\d+(::)?)+")  # A key that a program made up, and that names nothing.
_LONGEST_NAME = 300  # Characters. Longer text is a value, and is not embedded.


class Node(NamedTuple):
    """A node, under a key that is unique in its graph."""

    key: Hashable
    attributes: dict[str, Any]


class Edge(NamedTuple):
    """An edge between two keys."""

    source: Hashable
    target: Hashable
    attributes: dict[str, Any]
    directed: bool = True


def read(parts: Iterable[Node | Edge], given: Input) -> Iterator[object]:
    """Give entities and facts. A node comes before its edges. An undirected edge is a fact each way."""
    prefix = given.namespace(given.stem)
    left_out: set[str] = set()
    ends: dict[Hashable, Value] = {}
    lone: dict[Hashable, Entity] = {}
    repeats: Counter[tuple[Hashable, ...]] = Counter()
    unnamed = undirected = 0

    def identify(key: Hashable, name: str) -> str:
        # Graphs made in Python share their source's prefix, and most of them have a node 0.
        return f"{prefix}/{key}" if given.path or name == str(key) else f"{prefix}/{key}/{name}"

    for part in parts:
        attributes = _storable(part.attributes, left_out)
        if isinstance(part, Node):
            node = (
                _restore(attributes, given) if _KIND in attributes else _infer(part.key, attributes, identify)
            )
            end = ends[part.key] = (
                Entity("", node.id) if isinstance(node, Entity) and node.id else _bare(node)
            )
            if isinstance(node, Entity):
                yield node
                if node.id is None and not (node.types or node.aliases or attributes):
                    lone[part.key] = Entity(node, identify(part.key, node))
            yield from ((end, name, value) for name, held in attributes.items() for value in _values(held))
            continue
        relation, properties = _relation(attributes)
        unnamed += relation is None
        undirected += not part.directed
        pair = (part.source, part.target)
        for source, target in dict.fromkeys([pair] if part.directed else [pair, pair[::-1]]):
            lone.pop(source, None)
            lone.pop(target, None)
            repeats[key := (source, target, relation, values.encode_properties(properties))] += 1
            mark = {PARALLEL: repeats[key]} if repeats[key] > 1 else {}
            yield ends[source], relation or UNNAMED_RELATION, ends[target], properties | mark
    yield from lone.values()  # A bare name with no fact is stored only if it has an id.
    if unnamed:
        given.notes.append(f"{given.name}: {unnamed:,} edges have no `relation`, and are {UNNAMED_RELATION}.")
    if undirected:
        given.notes.append(f"{given.name}: {undirected:,} undirected edges are stored in both directions.")
    if left_out:
        given.notes.append(
            f"{given.name}: left out values that cannot be stored: {', '.join(sorted(left_out))}."
        )


def parts_of(facts: Sequence[Fact], entities: Iterable[Entity] = ()) -> Iterator[Node | Edge]:
    """Give the nodes, then the edges. A node's key is its name or value, unless another node shares that."""
    nodes = nodes_of(facts, entities)
    plain = {term: _bare(value) for term, value in nodes.items()}
    # 1, 1.0 and True are one key in Python, and 1 and "1" are one key in a file.
    uses = Counter(form for value in plain.values() for form in {value, str(value)})
    # An entity keeps its name beside a text that equals it, such as its own label.
    bearers = Counter(str(value) for (kind, _), value in nodes.items() if kind in ("id", values.NAME))
    keys: dict[tuple[str, str], Hashable] = {}
    for (kind, text), value in nodes.items():
        key = plain[kind, text]
        sharing = bearers[str(key)] if kind == "id" else max(uses[key], uses[str(key)])
        if kind != values.NAME and (sharing > 1 or key == ""):
            key = f"{key} ({text if kind == 'id' else kind})"
            while key in uses:
                key += "'"
            uses[key] = 1
        keys[kind, text] = key = str(key) if isinstance(key, str) else key
        attributes: dict[str, Any] = {"name": str(value) if kind == "id" else text, _KIND: kind}
        if isinstance(value, Entity):
            labels = {"id": value.id, "types": list(value.types), "aliases": list(value.aliases)}
            attributes |= {name: held for name, held in labels.items() if held}
        yield Node(key, attributes)
    for subject, relation, target, properties, _ in facts:
        attributes = {"relation": str(relation)}
        if isinstance(relation, Entity) and relation.id:
            attributes[_RELATION_ID] = relation.id
        for name, value in properties.items():
            apart = name.lower() == "relation" or name.startswith("agentkit_") or value is None
            (attributes.setdefault(_PROPERTIES, {}) if apart else attributes)[name] = value
        yield Edge(keys[identity(subject)], keys[identity(target)], attributes)


def nodes_of(facts: Sequence[Fact], entities: Iterable[Entity]) -> dict[tuple[str, str], Value]:
    """Give each distinct end of a fact, and each entity, under its identity."""
    return {identity(end): end for ends in (*(fact[:3:2] for fact in facts), entities) for end in ends}


def identity(value: Value) -> tuple[str, str]:
    """Give what tells a node from its namesakes."""
    return ("id", value.id) if isinstance(value, Entity) and value.id is not None else values.encode(value)


def _bare(value: Value) -> Value:
    return str(value) if isinstance(value, Entity) else value


def _storable(attributes: dict[Any, Any], left_out: set[str]) -> dict[str, Any]:
    kept = {}
    for name, value in attributes.items():
        if value is None or (isinstance(value, float) and value != value):
            continue
        value = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        try:
            values.to_json(value)
        except (InputError, RecursionError):
            left_out.add(str(name))
        else:
            kept[str(name)] = value
    return kept


def _restore(attributes: dict[str, Any], given: Input) -> Value:
    kind, name = str(attributes.pop(_KIND)), str(attributes.pop("name", ""))
    known, types, aliases = (attributes.pop(field, None) for field in ("id", "types", "aliases"))
    if kind in ("id", values.NAME):
        return Entity(name, known, _texts(types), _texts(aliases))
    try:
        return values.decode(kind, name)
    except (ValueError, ArithmeticError):
        raise given.error(f"node {name!r:.80} is not a valid {kind}.") from None


def _infer(key: Hashable, attributes: dict[str, Any], identify: Callable[[Hashable, str], str]) -> Entity:
    """Make a node's entity, taking its name and types out of the attributes."""
    aliases: list[str] = []
    for name in [name for name in attributes if name.lower() in _ALIASES]:
        aliases += _texts(attributes[name])
        # As a name, the code would stand for the node itself.
        attributes[name] = [Literal(v) if isinstance(v, str) else v for v in _values(attributes[name])]
    types = _texts(attributes.pop(field)) if (field := _first(attributes, _TYPES)) else []
    if len(types) == 1 and types[0].startswith(":"):  # Neo4j writes ":Person:Actor".
        types = _texts(types[0].split(":"))
    if field := _first(attributes, _NAMES):
        name, *others = _texts(attributes[field] if field.lower() in _ALIASES else attributes.pop(field))
        aliases += others
    elif isinstance(key, Entity):
        return Entity(key, key.id, [*key.types, *types], [*key.aliases, *aliases])
    else:
        name = str(key)
    is_name = not field and isinstance(key, str) and key.strip() and not _SERIAL.fullmatch(key)
    return Entity(name, None if is_name else identify(key, name), types, [a for a in aliases if a != name])


def _relation(attributes: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    relation = str(attributes.pop(field)) if (field := _first(attributes, _RELATIONS)) else None
    if relation and _RELATION_ID in attributes:
        relation = Entity(relation, attributes.pop(_RELATION_ID))
    apart = attributes.pop(_PROPERTIES) if isinstance(attributes.get(_PROPERTIES), dict) else {}
    return relation, attributes | apart


def _first(attributes: dict[str, Any], wanted: Sequence[str]) -> str | None:
    return next(
        (a for name in wanted for a in attributes if a.lower() == name and _texts(attributes[a])), None
    )


def _texts(held: object) -> list[str]:
    return [str(value) for value in _values(held)]


def _values(held: Any) -> Iterator[Value]:
    if isinstance(held, list | tuple):
        for item in held:
            yield from _values(item)
    elif isinstance(held, dict):
        yield Literal(json.dumps(values.to_json(held), ensure_ascii=False))
    elif type(held) is str and len(held) > _LONGEST_NAME:
        yield Literal(held)
    elif held is not None and str(held).strip():
        yield held

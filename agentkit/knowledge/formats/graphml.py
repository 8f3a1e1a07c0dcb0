"""GraphML, streamed through Expat. A file that declares entities is refused, so nothing can expand."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn
from xml.parsers import expat

from agentkit.errors import InputError
from agentkit.knowledge import values
from agentkit.knowledge.formats import property_graph
from agentkit.knowledge.formats.input import MAX_CELL, MAX_DEPTH, Input
from agentkit.knowledge.formats.property_graph import Edge, Node

EXACT = "agentkit_exact"
"""An attribute that holds, as JSON, the other attributes that GraphML has no type for."""

_PARSERS: dict[str, Callable[[str], Any]] = {
    "boolean": lambda text: {"true": True, "1": True, "false": False, "0": False}[text.strip().lower()],
    "double": float,
    "float": float,
    "int": int,
    "integer": int,
    "long": int,
}
_DRAWN_LABELS = ("NodeLabel", "EdgeLabel")  # yEd keeps the label among its drawing instructions.
_CHUNK = 2**20  # Bytes.


class _Key(NamedTuple):
    name: str | None
    type: str
    domain: str


def read(given: Input) -> Iterator[object]:
    """Give the nodes as entities, and their attributes and edges as facts."""
    return property_graph.read(_Reader(given).parts(), given)


class _Reader:
    def __init__(self, given: Input) -> None:
        self._given = given
        self._keys: dict[str, _Key] = {}
        self._defaults: dict[str, dict[str, Any]] = {"node": {}, "edge": {}}
        self._elements: list[tuple[str, dict[str, str]]] = []
        self._attributes: list[dict[str, Any]] = []  # One for each open graph, node and edge.
        self._text: list[str] = []
        self._size = 0
        self._nodes: set[str] = set()
        self._ready: list[Node | Edge] = []
        self._early: list[tuple[Edge, int]] = []  # Edges that come before one of their nodes.
        self._parser = parser = expat.ParserCreate(namespace_separator=" ")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._characters
        parser.EntityDeclHandler = lambda *_: self._fail("declares an XML entity, which is not allowed.")

    def parts(self) -> Iterator[Node | Edge]:
        with self._given.open() as file:
            more = True
            while more:
                more = bool(chunk := file.read(_CHUNK))
                try:
                    self._parser.Parse(chunk, not more)
                except expat.ExpatError as error:
                    self._fail(f"not valid XML: {expat.ErrorString(error.code)}.")
                except InputError:
                    raise
                except (LookupError, ValueError) as error:
                    self._fail(f"its encoding cannot be read ({error}). Save it as UTF-8.")
                yield from self._ready
                self._ready.clear()
        for edge, line in self._early:
            if missing := [end for end in edge[:2] if end not in self._nodes]:
                raise self._given.error(f"an edge ends at {missing[0]!r:.80}, which is no node.", line)
            yield edge

    def _start(self, qualified: str, xml: dict[str, str]) -> None:
        tag = qualified.rpartition(" ")[2]
        if not self._elements and tag != "graphml":
            self._fail(f"is not GraphML: it starts with <{tag:.80}>.")
        if len(self._elements) >= MAX_DEPTH:
            self._fail(f"is nested past the limit of {MAX_DEPTH} levels.")
        if any(parent in ("data", "default") for parent, _ in self._elements):
            tag = tag if tag in _DRAWN_LABELS else ""  # Another vocabulary's tags may look like ours.
        self._elements.append((tag, xml))
        if tag in ("data", "default", *_DRAWN_LABELS):
            self._text, self._size = [], 0
        elif tag == "key":
            name = None if "yfiles.type" in xml else xml.get("attr.name", xml.get("id"))
            self._keys[self._need(xml, "id")] = _Key(
                name, xml.get("attr.type", "string"), xml.get("for", "all")
            )
        elif tag in ("graph", "node", "edge"):
            # Neo4j writes types and relations as XML attributes.
            self._attributes.append({name: xml[name] for name in ("labels", "label") if name in xml})
        elif tag == "hyperedge":
            self._fail("holds a hyperedge, which is not supported.")

    def _characters(self, text: str) -> None:
        if self._elements[-1][0] in ("data", "default", "", *_DRAWN_LABELS):
            self._text.append(text)
            self._size += len(text)
            if self._size > MAX_CELL:
                self._fail(f"a value is past the limit of {MAX_CELL:,} characters.")

    def _end(self, _: str) -> None:
        tag, xml = self._elements[-1]
        if tag == "data" and self._attributes:
            if not (key := self._keys.get(self._need(xml, "key"))):
                self._fail(f"no <key> declares {xml['key']!r:.80}.")
            self._attributes[-1] |= self._value(key)
        elif tag == "default" and self._elements[-2][0] == "key":
            key = self._keys[self._elements[-2][1]["id"]]
            for domain, defaults in self._defaults.items():
                defaults |= self._value(key) if key.domain in (domain, "all") else {}
        elif tag in _DRAWN_LABELS and self._attributes and (label := "".join(self._text).strip()):
            self._attributes[-1].setdefault("label", label)
        elif tag == "graph":
            self._attributes.pop()
        elif tag == "node":
            if (node := self._need(xml, "id")) in self._nodes:
                self._fail(f"a second node has the id {node!r:.80}.")
            self._nodes.add(node)
            self._ready.append(Node(node, self._finish(tag)))
        elif tag == "edge":
            self._edge(xml)
        self._elements.pop()

    def _edge(self, xml: dict[str, str]) -> None:
        graph = next((outer for tag, outer in reversed(self._elements) if tag == "graph"), {})
        default = "false" if graph.get("edgedefault") == "undirected" else "true"
        ends = self._need(xml, "source"), self._need(xml, "target")
        edge = Edge(*ends, self._finish("edge"), xml.get("directed", default) not in ("false", "0"))
        if self._nodes.issuperset(ends):
            self._ready.append(edge)
        else:
            self._early.append((edge, self._parser.CurrentLineNumber))

    def _finish(self, tag: str) -> dict[str, Any]:
        attributes = self._defaults[tag] | self._attributes.pop()
        if exact := attributes.pop(EXACT, None):
            try:
                attributes |= values.from_json(json.loads(exact))
            except (ValueError, TypeError, KeyError, AttributeError, ArithmeticError, RecursionError):
                self._fail(f"{EXACT} is damaged.")
        return attributes

    def _value(self, key: _Key) -> dict[str, Any]:
        text, parse = "".join(self._text), _PARSERS.get(key.type)
        if key.name is None or (parse and not text.strip()):
            return {}
        try:
            return {key.name: parse(text) if parse else text}
        except (ValueError, KeyError):
            self._fail(f"{key.name} is declared as {key.type}, but holds {text!r:.80}.")

    def _need(self, xml: dict[str, str], name: str) -> str:
        if name not in xml:
            self._fail(f"<{self._elements[-1][0]}> has no {name}.")
        return xml[name]

    def _fail(self, cause: str) -> NoReturn:
        raise self._given.error(cause, self._parser.CurrentLineNumber) from None

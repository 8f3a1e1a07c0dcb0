"""Facts and entities as GraphML."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from agentkit.knowledge import values
from agentkit.knowledge.formats import property_graph
from agentkit.knowledge.formats.graphml import EXACT
from agentkit.knowledge.formats.property_graph import Node
from agentkit.knowledge.records import Entity, Fact

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_TYPES = {str: "string", bool: "boolean", int: "long", float: "double"}


def write(facts: Sequence[Fact], entities: Iterable[Entity], path: Path) -> None:
    """Write a directed graph with an edge for each fact."""
    keys: dict[tuple[str, str, str], str] = {}
    lines = []  # Held back, because the keys must be declared first.
    for part in property_graph.parts_of(facts, entities):
        if isinstance(part, Node):
            tag, place = "node", f"id={_id(part.key)}"
        else:
            tag, place = "edge", f"source={_id(part.source)} target={_id(part.target)}"
        data = ""
        for name, kind, text in _data(part.attributes):
            key = keys.setdefault((tag, name, kind), f"d{len(keys)}")
            data += f'<data key="{key}">{_text(text)}</data>'
        lines.append(f"    <{tag} {place}>{data}</{tag}>\n")
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        for (tag, name, kind), key in keys.items():
            file.write(f'  <key id="{key}" for="{tag}" attr.name={quoteattr(name)} attr.type="{kind}"/>\n')
        file.write('  <graph edgedefault="directed">\n')
        file.writelines(lines)
        file.write("  </graph>\n</graphml>\n")


def _data(attributes: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Give each attribute's name, type and text. One that fits no type is readable text, and exact JSON."""
    exact = {}
    for name, value in attributes.items():
        kind = _TYPES.get(type(value))
        if (kind == "long" and abs(value) >= 2**63) or (kind == "double" and not math.isfinite(value)):
            kind = None
        text = "; ".join(map(str, value)) if isinstance(value, list) else str(value)
        if not kind or _NOT_XML.search(name + text):
            exact[name] = value
        if not _NOT_XML.search(name):
            yield name, kind or "string", text.lower() if kind == "boolean" else text
    if exact:
        yield EXACT, "string", json.dumps(values.to_json(exact))


def _text(text: str) -> str:
    return escape(_NOT_XML.sub("\ufffd", text), {"\r": "&#13;"})  # A parser would turn a bare CR into LF.


def _id(key: object) -> str:
    text = str(key)
    return quoteattr(json.dumps(text) if _NOT_XML.search(text) or text.startswith('"') else text)

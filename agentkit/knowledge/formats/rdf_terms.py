"""Values and entities as RDF terms, and back.

RDF has no place for a bare name, an id that is no IRI, or a fact's properties. These are written under
`urn:agentkit:`, as in `urn:agentkit:name:Michael%20Mann`, so that reading the file restores them.
"""

import hashlib
import math
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from urllib.parse import quote, unquote

import pyoxigraph as ox

from agentkit.errors import InputError
from agentkit.knowledge import values
from agentkit.knowledge.records import Entity, Literal, Value

Node = ox.NamedNode | ox.BlankNode

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
XSD = "http://www.w3.org/2001/XMLSchema#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
OWN = "urn:agentkit:"

TYPE = f"{RDF}type"
LABEL = "http://www.w3.org/2000/01/rdf-schema#label"
ALIAS = f"{SKOS}altLabel"
REIFIED = (f"{RDF}subject", f"{RDF}predicate", f"{RDF}object", f"{OWN}properties")
BLANK = "_:"  # What the id of a blank node starts with.

WRITTEN = "@written"
"""The property that keeps a literal as its file had it, where the typed value would be written otherwise."""

_INTEGERS = (
    *("integer", "long", "int", "short", "byte", "gYear"),
    *("positiveInteger", "negativeInteger", "nonPositiveInteger", "nonNegativeInteger"),
    *("unsignedLong", "unsignedInt", "unsignedShort", "unsignedByte"),
)
_PARSERS: dict[str, Callable[[str], Value]] = {
    **dict.fromkeys(_INTEGERS, int),
    "decimal": lambda text: Decimal(text if "e" not in text.lower() else "NaN"),
    "double": float,
    "float": float,
    "boolean": {"true": True, "1": True, "false": False, "0": False}.__getitem__,
    "date": date.fromisoformat,
    "dateTime": datetime.fromisoformat,
    "dateTimeStamp": datetime.fromisoformat,
    "time": time.fromisoformat,
}


def own(kind: str, *texts: str) -> ox.NamedNode:
    """Make the IRI of something that has none."""
    return ox.NamedNode(OWN + ":".join(quote(part, safe="") for part in (kind, *texts)))


def own_parts(iri: str) -> list[str]:
    """Undo `own`. Any other IRI has no parts."""
    return list(map(unquote, iri[len(OWN) :].split(":"))) if iri.startswith(OWN) else []


def to_node(value: Value) -> Node:
    """Give the term for a subject."""
    if not isinstance(value, Entity) or value.id is None:
        return own(*values.encode(value))
    if value.id.startswith(BLANK):
        return ox.BlankNode("b" + hashlib.sha256(value.id.encode()).hexdigest()[:24])
    return _iri(value.id) or own("id", value.id)


def to_predicate(relation: str) -> ox.NamedNode:
    """Give the term for a relation."""
    if isinstance(relation, Entity) and relation.id:
        return _iri(relation.id) or own("relation", relation, relation.id)
    return own("relation", relation)


def to_object(value: Value) -> Node | ox.Literal:
    """Give the term for an object: a literal for a value, and a node for a name or an entity."""
    if not isinstance(value, str):
        text, datatype = _spelling(value)
        return ox.Literal(text, datatype=ox.NamedNode(XSD + datatype))
    if isinstance(value, Literal):
        with suppress(ValueError):  # A language tag or datatype that RDF does not allow.
            datatype_iri = ox.NamedNode(value.datatype) if value.datatype and not value.language else None
            return ox.Literal(str(value), language=value.language, datatype=datatype_iri)
    return to_node(value)


def from_literal(term: ox.Literal) -> tuple[Value, Literal | None]:
    """Give a literal's value, and the literal as written if `to_object` would not restore it."""
    text, datatype = term.value, term.datatype.value
    if term.language or datatype == f"{XSD}string":
        return Literal(text, term.language), None
    written = Literal(text, datatype=datatype)
    name = datatype.removeprefix(XSD)
    try:
        value = _PARSERS[name](text.strip())
        values.encode(value)
    except (KeyError, ValueError, ArithmeticError, InputError):  # An unknown datatype, or ill-typed, or NaN.
        return written, None
    return value, None if _spelling(value) == (text, name) else written


def _iri(text: str) -> ox.NamedNode | None:
    try:
        return None if text.startswith(OWN) else ox.NamedNode(text)
    except ValueError:
        return None


def _spelling(value: Value) -> tuple[str, str]:
    match value:
        case bool():
            return str(value).lower(), "boolean"
        case float():
            return repr(value) if math.isfinite(value) else "INF" if value > 0 else "-INF", "double"
        case Decimal():
            return format(value, "f"), "decimal"
        case datetime():
            return value.isoformat(), "dateTime"
        case date() | time():
            return value.isoformat(), "date" if isinstance(value, date) else "time"
    return str(value), "integer"

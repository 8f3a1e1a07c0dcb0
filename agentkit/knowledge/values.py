"""Typed values as a kind and a text, which is how the store and JSON hold them without loss."""

import json
import math
from collections.abc import Callable, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from agentkit.errors import InputError
from agentkit.knowledge.records import Entity, Fact, Literal, Value

NAME = "name"  # A plain string: an entity known by its name.
TEXT = "text"  # A Literal. A language tag makes it "text@en", a datatype "text^IRI".
_HUGE = 10**4000  # Python will not write much more as text.

_PARSERS: dict[str, Callable[[str], Value]] = {
    NAME: str,
    "int": int,
    "float": float,
    "decimal": Decimal,
    "bool": "True".__eq__,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "time": time.fromisoformat,
}


def encode(value: object) -> tuple[str, str]:
    """Give a value's kind and text."""
    match value:
        case Literal(language=str(language)):
            return f"{TEXT}@{language}", str(value)
        case Literal(datatype=str(datatype)):
            return f"{TEXT}^{datatype}", str(value)
        case Literal():
            return TEXT, str(value)
        case str():
            return NAME, str.__str__(value)
        case _ if type(value).__name__ == "bool":  # NumPy's is no subclass of Python's.
            return "bool", str(value)
        case Integral() if abs(int(value)) >= _HUGE:
            raise InputError("a whole number may have 4,000 digits.")
        case Integral():
            return "int", str(int(value))
        case Real() if not math.isnan(value):
            return "float", repr(float(value))
        case Decimal() if not value.is_nan():
            return "decimal", str(value)
        case datetime() if value == value:  # Only pandas' missing date differs from itself.
            return "datetime", value.isoformat()
        case date() | time() if value == value:
            return "date" if isinstance(value, date) else "time", value.isoformat()
    raise InputError(f"{value!r:.60} cannot be stored. Use text, a number, a boolean, a date or a time.")


def is_unicode(text: str) -> bool:
    """Say whether text can be stored: a file name in another encoding holds halves of surrogate pairs."""
    return text.isascii() or text.encode(errors="replace").decode() == text


def decode(kind: str, text: str) -> Value:
    """Undo `encode`."""
    if parse := _PARSERS.get(kind):
        return parse(text)
    mark, tag = kind[len(TEXT) : len(TEXT) + 1], kind[len(TEXT) + 1 :]
    return Literal(text, language=tag if mark == "@" else None, datatype=tag if mark == "^" else None)


def to_json(value: object) -> Any:
    """Give JSON data. What JSON has no form for becomes `{"@kind": …, "@value": …}`."""
    if value is None:
        return None
    if isinstance(value, list | tuple):
        return list(map(to_json, value))
    if isinstance(value, Mapping):
        plain = {str(key): to_json(item) for key, item in value.items()}
        return {"@kind": "map", "@value": list(map(list, plain.items()))} if "@kind" in plain else plain
    if isinstance(value, Entity):
        labels = {"id": value.id, "types": list(value.types), "aliases": list(value.aliases)}
        return {"@kind": "entity", "@value": str(value), **labels}
    kind, text = encode(value)
    if kind in (NAME, "int", "bool") or (kind == "float" and math.isfinite(float(text))):
        return decode(kind, text)
    return {"@kind": kind, "@value": text}


def from_json(data: Any) -> Any:
    """Undo `to_json`."""
    match data:
        case list():
            return list(map(from_json, data))
        case {"@kind": "map", "@value": pairs}:
            return {key: from_json(item) for key, item in pairs}
        case {"@kind": "entity", "@value": name}:
            return Entity(name, data["id"], data["types"], data["aliases"])
        case {"@kind": kind, "@value": text}:
            return decode(kind, text)
        case dict():
            return {key: from_json(item) for key, item in data.items()}
    return data


def encode_properties(properties: Mapping[str, Any]) -> str:
    """Give the one text that equal properties share."""
    if not properties:
        return ""
    return json.dumps(to_json(properties), sort_keys=True, ensure_ascii=False, separators=(",", ":"))


def decode_properties(text: str) -> dict[str, Any]:
    """Undo `encode_properties`."""
    return from_json(json.loads(text)) if text else {}


def fact_to_json(fact: Fact) -> dict[str, Any]:
    """Give a fact as JSON data."""
    return dict(zip(Fact._fields, map(to_json, fact), strict=True))


def fact_from_json(data: Mapping[str, Any]) -> Fact:
    """Undo `fact_to_json`."""
    return Fact._make([*(from_json(data[field]) for field in Fact._fields[:-1]), tuple(data["sources"])])

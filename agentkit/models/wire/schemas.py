"""JSON Schemas in the narrow form that OpenAI and Anthropic can hold a reply to."""

import json
from collections.abc import Mapping
from typing import Any

_KEPT = ("type", "title", "description", "enum", "const")
_SHAPES = {"type", "enum", "const", "anyOf", "oneOf", "$ref"}


class _OpenEnded(Exception):
    pass


def closed(schema: Mapping[str, Any]) -> dict[str, Any] | None:
    """Give a schema whose objects have all their properties and no others, or None if it cannot be done.

    Keywords that either provider refuses, such as bounds, move to the description.
    """
    try:
        return _close(schema) if schema.get("type") == "object" else None
    except _OpenEnded:
        return None


def _close(schema: Any) -> dict[str, Any]:
    if not isinstance(schema, Mapping) or not _SHAPES & schema.keys():
        raise _OpenEnded
    rest = dict(schema)
    if "$ref" in rest:
        return {"$ref": rest["$ref"]}  # It may have no neighbours.
    made = {name: rest.pop(name) for name in _KEPT if name in rest}
    if "$defs" in rest:
        made["$defs"] = {name: _close(each) for name, each in rest.pop("$defs").items()}
    if choices := rest.pop("anyOf", None) or rest.pop("oneOf", None):
        made["anyOf"] = list(map(_close, choices))
    types = made["type"] if isinstance(made.get("type"), list) else [made.get("type")]
    if "array" in types:
        made["items"] = _close(rest.pop("items", None))
    if "object" in types:
        if rest.pop("additionalProperties", False) or "properties" not in rest:
            raise _OpenEnded  # Closing a mapping would leave the model only the empty one.
        rest.pop("required", None)
        properties = {name: _close(each) for name, each in rest.pop("properties").items()}
        made |= {"properties": properties, "required": list(properties), "additionalProperties": False}
    if rest:
        made["description"] = f"{made.get('description', '')} {json.dumps(rest, ensure_ascii=False)}".strip()
    return made

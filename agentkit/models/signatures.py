"""A tool in far fewer tokens than its JSON Schema."""

import json
from typing import Any

from agentkit.models.protocol import ToolSpec

_SHAPE = {"type", "enum", "items", "properties", "required", "anyOf", "$ref", "$defs"}
_SILENT = {"description", "title", "additionalProperties"}


def signature(tool: ToolSpec) -> str:
    """Give a line for the tool, one for each parameter, and one for each type that they refer to."""
    lines = [f"{tool.name}: {tool.description}", *(f"- {field}" for field in _fields(tool.parameters))]
    lines += (f"{name} is {_type(schema)}" for name, schema in tool.parameters.get("$defs", {}).items())
    return "\n".join(" ".join(line.split()) for line in lines)


def _fields(schema: dict[str, Any]) -> list[str]:
    fields = []
    for name, part in schema.get("properties", {}).items():
        note = f": {part['description']}" if isinstance(part, dict) and "description" in part else ""
        fields.append(
            f"{name} ({_type(part)}{'' if name in schema.get('required', ()) else ', optional'}){note}"
        )
    return fields


def _type(schema: Any) -> str:
    match schema:
        case {"enum": list(values)}:
            kind = " or ".join(map(_json, values))
        case {"$ref": str(path)}:
            kind = path.rpartition("/")[2]
        case {"anyOf": list(choices)}:
            kind = " or ".join(map(_type, choices))
        case {"items": items}:
            kind = f"array of {_type(items)}"
        case {"properties": dict()}:
            kind = f"object with {{{'; '.join(_fields(schema))}}}"
        case {"type": kinds}:
            kind = " or ".join(kinds) if isinstance(kinds, list) else kinds
        case dict():
            kind = "any"
        case _:
            return "any"
    if isinstance(schema.get("additionalProperties"), dict):
        kind += f" of {_type(schema['additionalProperties'])}"
    return ", ".join([kind, *(f"{k} {_json(v)}" for k, v in schema.items() if k not in _SHAPE | _SILENT)])


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)

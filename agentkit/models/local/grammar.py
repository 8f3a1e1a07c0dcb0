"""The llguidance grammar of a reply: perhaps a thought, then an answer or valid calls."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from llguidance import LLMatcher

from agentkit.models.protocol import ToolSpec
from agentkit.models.text_calls import Syntax
from agentkit.models.wire.thinking import CLOSE, OPEN

# Given free whitespace, a small model can fill its whole reply with it.
_STYLE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
# Forced text would get one fixed spelling in tokens. But `"}` `},` leads to another call where `"` `}}` ends
# them, so the spelling must be the model's choice.
_FREE_SPELLING = '%llguidance {"no_forcing": true}'
_SIMPLE = {"type", "properties", "required", "additionalProperties", "$defs", "title", "description"}
_BITS = 20  # llguidance has 64, but nests conditions only so deep.
_LENIENCE = {"lenient": True, "coerce_one_of": True}


def write_grammar(
    syntax: Syntax | None,
    tools: Sequence[ToolSpec],
    output: dict[str, Any] | None,
    controls: Mapping[str, int],
    *,
    may_think: bool = False,
    is_thinking: bool = False,
) -> str:
    """`controls` gives the ids of tags that are one token, which no spelling of their text matches."""
    rules = ["TEXT: /(?s:.+)/"]
    tags = re.compile(f"({'|'.join(map(re.escape, sorted(controls, key=len, reverse=True))) or '(?!)'})")

    def literal(text: str) -> str:
        return " ".join(
            f"<[{controls[p]}]>" if p in controls else json.dumps(p) for p in tags.split(text) if p
        )

    def until(tag: str, name: str) -> str:
        if tag in controls:
            return f"TEXT? {literal(tag)}"
        rules.append(f"{name}[lazy]: /(?s:.*)/ {json.dumps(tag)}")
        return name

    reply = "TEXT?" if output is None else _rule(_enforceable(output))
    if syntax and syntax.answer:
        reply = f"{literal(syntax.answer + ' ')} {reply}"
    if syntax and tools:
        rules.append(
            "call: " + " | ".join(f"{literal(t.name + syntax.middle)} t{n}" for n, t in enumerate(tools))
        )
        for number, tool in enumerate(tools):
            rules += _arguments(f"t{number}", _enforceable(tool.parameters))
        # With nothing to mark an answer, words may come before the calls.
        start = literal(syntax.trigger) if syntax.answer else until(syntax.trigger, "words")
        more = f"({literal(syntax.between)} call)*" if syntax.between else ""
        opening = literal(syntax.opening.removeprefix(syntax.trigger))
        reply += f" | {start} {opening} call {more} {literal(syntax.closing)}"
    thought = ""
    if may_think or is_thinking:
        thought = until(CLOSE, "thought") + r" /\n{1,2}/?"
        thought = thought if is_thinking else f"({literal(OPEN)} {thought})?"
    return "\n".join([_FREE_SPELLING, f"start: {thought} reply", f"reply: {reply}", *rules])


def _arguments(name: str, schema: dict[str, Any]) -> list[str]:
    """Let arguments come in any order. Held to the schema's, a model loses those that it skips at first."""
    properties = schema.get("properties", {})
    is_simple = schema.keys() <= _SIMPLE and schema.get("additionalProperties") is False
    if not (is_simple and 1 < len(properties) <= _BITS) or re.search(r'"#(?!/\$defs/)', json.dumps(schema)):
        return [f"{name}: {_rule(schema)}"]
    # The rules' parameter has a bit for each argument, which is set once that has been given.
    pairs, enough = [], "true"
    for bit, (key, part) in enumerate(properties.items()):
        value = _rule({"$defs": schema.get("$defs", {}), "allOf": [part]})
        label = json.dumps(json.dumps(key, ensure_ascii=False) + ": ")
        pairs.append(f"{label} {value} {name}_rest::set_bit({bit}) %if bit_clear({bit})")
        if key in schema.get("required", ()):
            enough = f"and(bit_set({bit}), {enough})"
    return [
        f'{name}: "{{" {name}_pair::0x0{"" if schema.get("required") else "?"} "}}"',
        f"{name}_pair::_ : " + "\n | ".join(pairs),
        f'{name}_rest::_ : "" %if {enough}\n | ", " {name}_pair::_ %if not(is_ones([0:{len(pairs)}]))',
    ]


def _enforceable(schema: dict[str, Any]) -> dict[str, Any]:
    """Enforce as much of a schema as llguidance can. Whoever uses the value checks the rest."""
    schema = _closed(schema)
    if not _compiles(schema) and isinstance(schema.get("properties"), dict):
        shared = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
        properties = {name: _loosened(part, shared) for name, part in schema["properties"].items()}
        schema = schema | {"properties": properties}
    return dict(_loosened(schema, {}))


def _loosened(schema: Any, shared: dict[str, Any]) -> Any:
    if not isinstance(schema, dict) or _compiles(schema | shared):
        return schema
    kind = {"type": schema.get("type")}
    return kind if _compiles(kind) else {}


def _closed(schema: Any) -> Any:
    """Forbid keys that an object does not list, unless it says otherwise: a small model invents them."""
    if not isinstance(schema, dict):
        return schema
    closed = dict(schema)
    for key, part in schema.items():
        if key in ("properties", "$defs", "definitions") and isinstance(part, dict):
            closed[key] = {name: _closed(inner) for name, inner in part.items()}
        elif key in ("items", "additionalProperties"):
            closed[key] = _closed(part)
    listed = schema.get("properties")
    extended = schema.keys() & {"allOf", "anyOf", "oneOf", "$ref"}
    if isinstance(listed, dict) and not extended and all(key in listed for key in schema.get("required", ())):
        closed.setdefault("additionalProperties", False)
    return closed


def _compiles(schema: dict[str, Any]) -> bool:
    return not LLMatcher.validate_grammar_with_warnings(f"start: {_rule(schema)}")[0]


def _rule(schema: dict[str, Any]) -> str:
    return f"%json {json.dumps(schema | {'x-guidance': _STYLE | _LENIENCE})}"

"""Tool calls as plain text, so that any chat template will do.

The model writes either `Answer: text` or `Call: name {"argument": "value"}`. A grammar holds it to
those two forms, and to the tools' names and schemas.
"""

import itertools
import json
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agentkit.models.protocol import Message, ToolCall, ToolSpec

_PROMPT = tomllib.loads((Path(__file__).parent / "prompts" / "tools.toml").read_text(encoding="utf-8"))
_CALL = re.compile(r"Call: (\S*) ?(.*)", re.DOTALL)
# Given free whitespace, a small model can fill its whole reply with it.
_JSON_STYLE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}


def write_chat(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> list[dict[str, str]]:
    """Give one system turn at most, then user and assistant turns that alternate."""
    turns = [("system", message.text) for message in messages if message.role == "system"]
    if in_use := _in_use(messages, tools):
        turns.append(("system", _PROMPT["rules"]))
        turns += zip(itertools.cycle(["user", "assistant"]), _PROMPT["examples"])
        # Listed beside the question, as in the examples: a small model overlooks them further up.
        turns.append(("user", _PROMPT["tools"].format(tools="\n".join(map(_describe, tools)) or "none")))
    for message in messages:
        if message.calls:
            turns += (("assistant", f"Call: {call.name} {_json(call.arguments)}") for call in message.calls)
        elif message.role == "tool":
            turns.append(("user", _PROMPT["result"].format(text=message.text)))
        elif message.role == "assistant":
            turns.append(("assistant", f"Answer: {message.text}" if in_use else message.text))
        elif message.role == "user":
            turns.append(("user", message.text))
    return [
        {"role": role, "content": "\n".join(text for _, text in group)}
        for role, group in itertools.groupby(turns, key=lambda turn: turn[0])
    ]


def write_grammar(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> str | None:
    """Give the llguidance grammar of a reply. Where tools play no part, any text will do."""
    if not _in_use(messages, tools):
        return None
    choices = ['"Answer: " /(?s:.+)/']
    for tool in tools:
        schema = tool.parameters | {"x-guidance": _JSON_STYLE}
        choices.append(f"{_json(f'Call: {tool.name} ')} %json {_json(schema)}")
    return f"start: {' | '.join(choices)}"


def read(
    text: str, messages: Sequence[Message], tools: Sequence[ToolSpec]
) -> tuple[str, tuple[ToolCall, ...]]:
    """Give the text and the calls of the reply to `messages`."""
    if not _in_use(messages, tools):
        return text, ()
    if call := _CALL.match(text):
        return "", (ToolCall.parse(call[1], call[2], f"call_{len(messages)}"),)
    return text.removeprefix("Answer: "), ()


def _in_use(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> bool:
    """Earlier calls count even if their tools are no longer offered, since a model would copy them."""
    return bool(tools) or any(message.calls for message in messages)


def _describe(tool: ToolSpec) -> str:
    """Give a tool as a signature, which takes fewer tokens than its schema."""
    parameters = []
    for name, schema in tool.parameters.get("properties", {}).items():
        shape = {key: value for key, value in schema.items() if key != "description"}
        note = f" ({schema['description']})" if "description" in schema else ""
        parameters.append(f"{name}: {shape['type'] if list(shape) == ['type'] else _json(shape)}{note}")
    definitions = f" $defs: {_json(tool.parameters['$defs'])}" if "$defs" in tool.parameters else ""
    return " ".join(f"- {tool.name}({', '.join(parameters)}): {tool.description}{definitions}".split())


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)

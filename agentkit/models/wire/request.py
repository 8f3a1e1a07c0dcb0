"""What every format writes a request from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agentkit.models.protocol import Message, ToolCall, ToolSpec
from agentkit.models.providers import Provider


@dataclass(slots=True)
class Request:
    """`messages` hold only the reasoning that this model wrote. `output` is a schema that it can enforce."""

    model: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec]
    output: Mapping[str, Any] | None
    max_tokens: int | None
    stream: bool
    provider: Provider


def arguments(call: ToolCall) -> dict[str, Any]:
    """Servers parse the history, and would refuse every later request over one broken call in it."""
    return {} if isinstance(call.arguments, str) else call.arguments


def with_reasoning(parts: list[Any], message: Message) -> list[Any]:
    """Put a turn's reasoning items back where they came among its `parts`: its text, then its calls."""
    for block in reversed(message.reasoning):
        if "item" in block:
            parts.insert(block["place"], block["item"])
    return parts

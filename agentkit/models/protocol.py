"""What goes into a language model and what comes out, whoever serves it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, Self


@dataclass(slots=True)
class ToolSpec:
    """What a model is told about a tool. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(slots=True)
class ToolCall:
    """A model's request to run a tool. Arguments that are no JSON object stay as the text received."""

    name: str
    arguments: dict[str, Any] | str = field(default_factory=dict)
    id: str = ""

    @classmethod
    def parse(cls, name: str, arguments: str, id: str) -> Self:
        """Make a call from arguments as a model wrote them."""
        try:
            parsed = json.loads(arguments)
        except (ValueError, RecursionError):
            parsed = None
        return cls(name, parsed if isinstance(parsed, dict) else arguments, id)


@dataclass(slots=True)
class Message:
    """One turn. An assistant's turn may hold `calls`, and a tool's turn answers the one with `call_id`."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str
    calls: Sequence[ToolCall] = ()
    call_id: str = ""


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens read and written."""

    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(slots=True)
class Reply:
    """A model's whole turn. It is `truncated` if the token limit cut it."""

    text: str = ""
    calls: Sequence[ToolCall] = ()
    usage: Usage = Usage()
    truncated: bool = False


class Model(Protocol):
    """A language model. If it also has an `async def acomplete`, async runs use that instead of a thread."""

    def complete(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], *, deadline: float | None
    ) -> Reply:
        """Give the next turn, or raise ModelError. Once `deadline` seconds pass, nobody waits for it."""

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
    reasoning: Sequence[dict[str, Any]] = ()  # A provider's own blocks, which it wants back unchanged.


class Earlier(Message):
    """A message from an earlier run of the same conversation."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens read and written. `cached_tokens` are those of the input that a prompt cache served."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0


@dataclass(slots=True)
class Delta:
    """The next piece of a streamed reply's text, or of the model's reasoning."""

    text: str
    reasoning: bool = False


@dataclass(slots=True)
class Reply:
    """A model's whole turn. It is `truncated` if the token limit cut it.

    `model` names the one that wrote it, where a fallback chain or a budget had a choice.
    """

    text: str = ""
    calls: Sequence[ToolCall] = ()
    usage: Usage = Usage()
    truncated: bool = False
    reasoning: Sequence[dict[str, Any]] = ()
    model: str = field(default="", compare=False)

    def message(self) -> Message:
        """Give the turn as it goes back to the model."""
        return Message("assistant", self.text, self.calls, reasoning=self.reasoning)


class Model(Protocol):
    """A language model. Only `complete` is required. Each of these is used if the model has it:

    - `acomplete`: the same, as a coroutine, so that async runs need no thread.
    - `stream` and `astream`: the same arguments, giving `Delta`s and last the `Reply`.
    - A keyword `output` on all four: a JSON Schema that the reply's text must fit. It is passed only when
      there is one, and only if the model's `structured` is true.
    - `window`: the most tokens that a request may hold, or None if that is not known.
    - `count_tokens(text)`.
    """

    def complete(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], *, deadline: float | None
    ) -> Reply:
        """Give the next turn, or raise ModelError. Once `deadline` seconds pass, nobody waits for it."""

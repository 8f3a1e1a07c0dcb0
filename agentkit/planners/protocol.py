"""What a planner is given, what it may ask for, and what it returns."""

from collections.abc import Callable, Collection, Generator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from agentkit.errors import InputError
from agentkit.models.protocol import Message, ToolCall, ToolSpec
from agentkit.tools.observation import Observation

StopReason = Literal[
    "answered",
    "unknown",
    "deadline",
    "cancelled",
    "approval",
    "budget",
    "step_limit",
    "token_limit",
    "repeating",
    "invalid_output",
]


@dataclass(slots=True)
class Run:
    """The task, and what the agent has for it.

    Attributes:
        exact: The sources whose text may not be shortened.
        schema: The knowledge's types and relations, as prompt text, if there is a model to read it.
        history: The messages of the conversation's earlier turns.
        output: The JSON Schema that the answer must fit, if the caller asked for a type.
        grounded: Whether an answer from the model's own memory is to be marked as unknown.
    """

    question: str
    instructions: str | None
    tools: Sequence[ToolSpec]
    has_knowledge: bool
    exact: Collection[str] = ()
    schema: str = ""
    history: Sequence[Message] = ()
    output: dict[str, Any] | None = None
    grounded: bool = True


@dataclass(slots=True)
class Retrieve:
    """Answered with `Evidence`, which is empty if the agent has no knowledge."""

    question: str


@dataclass(slots=True)
class AskModel:
    """Answered with a `Reply`. `output` is a JSON Schema for the reply's text."""

    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    output: dict[str, Any] | None = None


@dataclass(slots=True)
class CallTools:
    """Answered with a list that holds a `Returned` for each call, failed or not. They run at once."""

    calls: Sequence[ToolCall]


@dataclass(slots=True)
class Returned(Message):
    """A tool's message. `output` is the call's own outcome, with no fence or evidence around it."""

    output: Observation | None = None


@dataclass(slots=True)
class Outcome:
    """How a plan ends. A plain string stands for an answered one."""

    answer: str
    stop_reason: StopReason = "answered"
    output: Any = None


def check(request: object) -> None:
    """Raise InputError if a request holds something else than it should."""
    match request:
        case AskModel(messages, tools):
            _all_of(Message, messages, "AskModel")
            _all_of(ToolSpec, tools, "AskModel")
        case CallTools(calls):
            _all_of(ToolCall, calls, "CallTools")


def _all_of(kind: type, items: object, request: str) -> None:
    if not (isinstance(items, Sequence) and all(isinstance(item, kind) for item in items)):
        raise InputError(f"{request} takes a list of {kind.__name__} objects, not {items!r:.60}.")


Plan = Generator[Retrieve | AskModel | CallTools, Any, Outcome | str]
Planner = Callable[[Run], Plan]

"""What a model is shown of a tool's outcome."""

from dataclasses import dataclass, field, replace
from typing import Literal

from agentkit.errors import AgentKitError

MAX_CHARACTERS = 8000  # About 2,000 tokens: a quarter of the default local model's window.


@dataclass(slots=True)
class Observation:
    """A tool's output as text, or why there is none.

    Attributes:
        form: Whether the text is the value itself, the value as JSON, or only words for the model.
    """

    text: str
    failed: bool = False
    form: Literal["text", "json", "words"] = field(default="text", compare=False, repr=False)


def observe(value: object) -> Observation:
    """Show text as it is, and other values as JSON."""
    if isinstance(value, str):
        return Observation(value)
    import pydantic_core

    try:
        return Observation(pydantic_core.to_json(value, fallback=str).decode(), False, "json")
    except ValueError:  # The tool did run, so a cycle or raw bytes must not look like its failure.
        return Observation(repr(value), False, "words")


def observe_failure(error: Exception) -> Observation:
    """Show an error, with no traceback."""
    cause = str(error) if isinstance(error, AgentKitError) else f"{type(error).__name__}: {error}"
    return Observation(f"Error: {cause}", failed=True)


def was_shortened(text: str) -> bool:
    """Say whether a text is only part of a tool's output."""
    return text.endswith(" shown)") and text.rpartition("\n")[2].startswith("(shortened: ")


def shortened(seen: Observation, question: str, arguments: object) -> Observation:
    """Give what bears on the question and the call's arguments in an output that is too long."""
    from agentkit.knowledge.excerpts import asking, excerpt, fold

    if len(text := fold(seen.text, set())) > MAX_CHARACTERS:
        wanted = list(arguments.values()) if isinstance(arguments, dict) else arguments
        start = text[:200] + "\n" if seen.failed else ""  # It says that the call failed, and why.
        about = " ".join([*asking(question), str(wanted)[:300]])
        text = start + excerpt(text[len(start) :], about, MAX_CHARACTERS - len(start), len)
        text += f"\n(shortened: {len(seen.text) - len(text):,} more characters not shown)"
    return replace(seen, text=text)

"""What a model is shown of a tool's outcome."""

from dataclasses import dataclass

from agentkit.errors import AgentKitError

MAX_CHARACTERS = 8000  # About 2,000 tokens: a quarter of the default local model's window.


@dataclass(slots=True)
class Observation:
    """A tool's output as text, or why there is none."""

    text: str
    failed: bool = False


def observe(value: object) -> Observation:
    """Show text as it is, and other values as JSON."""
    if not isinstance(value, str):
        import pydantic_core

        try:
            value = pydantic_core.to_json(value, fallback=str).decode()
        except ValueError:  # The tool did run, so a cycle or raw bytes must not look like its failure.
            value = repr(value)
    return Observation(_capped(value))


def observe_failure(error: Exception) -> Observation:
    """Show an error, with no traceback."""
    cause = str(error) if isinstance(error, AgentKitError) else f"{type(error).__name__}: {error}"
    return Observation(_capped(f"Error: {cause}"), failed=True)


def _capped(text: str) -> str:
    if len(text) <= MAX_CHARACTERS:
        return text
    return f"{text[:MAX_CHARACTERS]}\n(cut: {len(text) - MAX_CHARACTERS} more characters not shown)"

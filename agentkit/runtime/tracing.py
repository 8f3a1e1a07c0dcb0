"""Where `agentkit.telemetry.trace` plugs in. Until it does, a request pays one look at `tracer`."""

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

G = TypeVar("G", bound=Generator[Any, None, Any])


class Tracer(Protocol):
    """Puts a span around each part of a request."""

    def run(self, doing: G, question: str) -> G:
        """Give the generator of a whole run, traced."""

    def step(self, doing: G, step: Any, model: object, knowledge: object, tools: Any) -> G:
        """Give the generator of one step, traced. `tools` are those that the run has, by name."""

    def retrieval(self, question: str, k: int) -> AbstractContextManager[Callable[[Any], None]]:
        """Trace a `with` block, which hands its Evidence to the function that it is given."""


tracer: Tracer | None = None

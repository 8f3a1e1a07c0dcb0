"""Where `agentkit.telemetry.start_tracing` plugs in. Until then, a request pays one look at `tracer`."""

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
Y = TypeVar("Y")


class Tracer(Protocol):
    """Puts a span around each part of a request. Given one of the loop's generators, it gives it traced."""

    def run(self, doing: Generator[Y, None, T], state: Any) -> Generator[Y, None, T]: ...

    def model(
        self, doing: Generator[Y, None, T], state: Any, model: Any, request: Any
    ) -> Generator[Y, None, T]: ...

    def tool(self, doing: Generator[Y, None, T], attempt: Any) -> Generator[Y, None, T]: ...

    def look_up(self, doing: Generator[Y, None, T], state: Any, question: str) -> Generator[Y, None, T]: ...

    def retrieval(self, question: str, k: int) -> AbstractContextManager[Callable[[T], T]]: ...


tracer: Tracer | None = None
_UNTRACED = nullcontext(lambda evidence: evidence)


def retrieval(question: str, k: int) -> AbstractContextManager[Callable[[T], T]]:
    """Trace a `with` block, which passes its Evidence through the function that it is given."""
    return _UNTRACED if tracer is None else tracer.retrieval(question, k)

"""Keeping a span current for the loop's work, wherever that is done, and for nothing else.

The loop is a generator. Were a span left current across its yields, the caller of a stream would find
itself inside it, and calls that run at once would be inside each other's.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from opentelemetry.context import Context, attach, detach

from agentkit.runtime.flow import Flow
from agentkit.runtime.work import Work

T = TypeVar("T")
Y = TypeVar("Y")


def within(context: Context, doing: Generator[Y, None, T]) -> Generator[Y, None, T]:
    """Go through a generator, with `context` current in its own code and in the Work that it yields."""
    try:
        while True:
            with current(context):
                try:
                    item = next(doing)
                except StopIteration as end:
                    return end.value  # type: ignore[no-any-return]
            if isinstance(item, Flow):
                item.call = partial(within, context, _pieces(item.call))
                item.acall = item.acall and partial(_apieces, context, item.acall)  # type: ignore[assignment]
            elif isinstance(item, Work):
                item.call = partial(_call, context, item.call)
                item.acall = item.acall and partial(_acall, context, item.acall)
            yield item
    finally:
        doing.close()


@contextmanager
def current(context: Context) -> Iterator[None]:
    """Make a context current for a `with` block."""
    token = attach(context)
    try:
        yield
    finally:
        detach(token)


def _call(context: Context, call: Callable[[], Any]) -> Any:
    with current(context):
        value = call()
    return _acall(context, lambda: value) if hasattr(value, "__await__") else value


async def _acall(context: Context, call: Callable[[], Awaitable[T]]) -> T:
    with current(context):
        return await call()


def _pieces(call: Callable[[], Any]) -> Generator[Any, None, None]:
    yield from call()


async def _apieces(context: Context, call: Callable[[], Any]) -> AsyncIterator[Any]:
    with current(context):  # A Flow reads and closes this in a task of its own.
        pieces = call()
        try:
            async for piece in pieces:
                yield piece
        finally:
            if hasattr(pieces, "aclose"):
                await pieces.aclose()

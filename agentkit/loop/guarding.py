"""Around a tool call: its cache, its circuit breaker and its rate limit."""

import time
from collections.abc import Generator
from functools import partial
from typing import TYPE_CHECKING, Any

from agentkit.errors import AgentKitError, DeadlineError
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.guards import RateLimit, is_outage
from agentkit.runtime.work import Work
from agentkit.tools.function import OutageError, Tool, ToolError

if TYPE_CHECKING:
    from agentkit.loop.attempts import Attempt

Calling = Generator[Work, None, None]

_BAD_REQUESTS = (
    AgentKitError,
    ValueError,
    LookupError,
    TypeError,
    ArithmeticError,
    FileNotFoundError,
    PermissionError,
)


def reusing(attempt: "Attempt", tool: Tool[..., Any], calling: Calling) -> Calling:
    """Make the call, unless the cache has its outcome or another run is about to."""
    from agentkit.tools.reuse import key_of

    state, called = attempt.state, attempt.called
    seen = (state.context, state.sources) if tool.wants_context else ()
    if tool.cache is None or (key := key_of(tool.function, attempt.call.arguments, *seen)) is None:
        return (yield from calling)

    def fetch() -> Generator[Work, None, Any]:
        yield from calling
        return called.seen, called.shown, called.found

    def keep(_: object) -> bool:
        whole = all(found.tier == "full" for found in (called.shown, *called.found) if found is not None)
        return whole and not getattr(attempt.context, "strayed", False)

    called.seen, called.shown, called.found = yield from tool.cache.get(key, fetch(), state.deadline, keep)


def breaking(attempt: "Attempt", tool: Tool[..., Any], calling: Calling) -> Calling:
    """Make the call unless the breaker is open, and tell it how the call went."""
    assert tool.breaker
    if refusal := tool.breaker.refusal():
        raise ToolError(f"The tool did not run: {refusal}")
    try:
        yield from calling
    except Exception as error:
        # A call that never began, or that the run's own deadline cut, says nothing about the service.
        if attempt.has_begun and attempt.state.deadline.left and not isinstance(error, DeadlineError):
            if cause := _outage(error):
                tool.breaker.failed(tool.spec.name, cause)
            else:
                tool.breaker.succeeded(tool.spec.name)
        raise
    tool.breaker.succeeded(tool.spec.name)


def turn(limit: RateLimit, deadline: Deadline) -> Calling:
    """Wait for a rate limit."""
    if (wait := limit.reserve(deadline.left)) is None:
        deadline.check()
        raise ToolError(f"The tool did not run: it has no turn before the deadline, at its {limit}.")
    if wait:
        yield (work := pause(deadline, wait))
        work.result()


def pause(deadline: Deadline, seconds: float) -> Work:
    """Give work that only waits."""

    def sleep() -> Any:
        import asyncio

        return asyncio.sleep(seconds)

    return Work(deadline, partial(time.sleep, seconds), sleep)


def _outage(error: Exception) -> str | None:
    """Give the cause if the service failed, and None if it only refused this request."""
    # Where httpx, requests, the providers' own clients, aiohttp and urllib keep a status.
    status = getattr(getattr(error, "response", None), "status_code", getattr(error, "status", None))
    if isinstance(status, int):
        return f"status {status}" if is_outage(status) else None
    if isinstance(error, OutageError):
        return error.cause
    return None if isinstance(error, _BAD_REQUESTS) else type(error).__name__

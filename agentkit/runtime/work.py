"""A call to foreign code, described once and made from either sync or async code."""

from collections.abc import Awaitable, Callable
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial
from inspect import isawaitable
from typing import Any, Self

from agentkit.errors import DeadlineError
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.threads import DaemonPool

POOL = DaemonPool(256)  # These threads mostly wait on a network, so each concurrent run can have one.
CLEAN_UP = 0.005  # Seconds for a cancelled task's `finally` blocks: small beside any useful deadline.


@dataclass(slots=True)
class Work:
    """What to call and by when. `do` or `ado` makes the call, and `result` gives its outcome.

    Attributes:
        call: May block, and may return an awaitable.
        acall: The same call in a form that does not block an event loop, if there is one.
    """

    deadline: Deadline
    call: Callable[[], Any]
    acall: Callable[[], Awaitable[Any]] | None = None
    _value: Any = None
    _error: Exception | None = None

    @classmethod
    def of(cls, target: object, method: str, limit: Deadline, /, *args: Any, **kwargs: Any) -> Self:
        """Describe a call to a method that may have an async twin, named with an `a` in front."""
        twin = getattr(target, f"a{method}", None)
        call = partial(getattr(target, method), *args, **kwargs)
        return cls(limit, call, twin and partial(twin, *args, **kwargs))

    def result(self) -> Any:
        """Return what the call returned, or raise what it raised."""
        if self._error is not None:
            raise self._error
        return self._value

    def do(self) -> None:
        """Make the call, blocking until it ends or the deadline passes."""
        try:
            value = POOL.within(self.deadline, self.call)
            self._value = _block_on(value, self.deadline) if isawaitable(value) else value
        except Exception as error:
            self._error = error

    async def ado(self) -> None:
        """Make the call without blocking the event loop."""
        import asyncio

        try:
            self.deadline.check()
            started = self.acall() if self.acall else asyncio.wrap_future(POOL.submit(self._call_off_loop))
            value = await within(self.deadline, started)
            self._value = await within(self.deadline, value) if isawaitable(value) else value
        except Exception as error:
            self._error = error

    def _call_off_loop(self) -> Any:
        try:
            return self.call()
        except StopIteration as error:  # An asyncio future cannot hold one, and would never finish.
            raise RuntimeError("StopIteration was raised") from error


def _block_on(awaitable: Awaitable[Any], deadline: Deadline) -> Any:
    import asyncio

    # Always on another thread, because this one may already run an event loop.
    future = POOL.submit(lambda: asyncio.run(within(deadline, awaitable)))
    if not wait([future], deadline.timeout).done:
        raise DeadlineError("The deadline passed.")
    return future.result()


async def within(deadline: Deadline, awaitable: Awaitable[Any]) -> Any:
    """Await something, or cancel it and raise DeadlineError on time."""
    import asyncio

    if deadline.timeout is None:
        return await awaitable
    # asyncio.timeout would wait for a task that ignores its cancellation.
    task = asyncio.ensure_future(awaitable)
    try:
        if (await asyncio.wait([task], timeout=deadline.timeout))[0]:
            return task.result()
        raise DeadlineError("The deadline passed.")
    finally:
        if task.cancel():
            await asyncio.wait([task], timeout=CLEAN_UP)

"""A call to foreign code, described once and made from either sync or async code."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from agentkit.runtime.cancelling import patience
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.threads import DaemonPool

if TYPE_CHECKING:
    import asyncio

POOL = DaemonPool(1024)  # These threads mostly wait on a network: enough for 200 runs of five calls each.
CLEAN_UP = 0.005  # Seconds for a late task's `finally` blocks: small beside any useful deadline.
_UNWIND = 0.25  # The same when the caller was cancelled, and no deadline presses: time to close a connection.
NEVER = Deadline()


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
            if _awaitable(value):  # On another thread, because this one may run an event loop.
                value = POOL.apart(self.deadline, partial(self._await, value))
            self._value = value
        except Exception as error:
            self._error = error

    async def ado(self) -> None:
        """Make the call without blocking the event loop."""
        try:
            self.deadline.check()
            value = await (within(self.deadline, self.acall()) if self.acall else self._off_loop())
            self._value = await within(self.deadline, value) if _awaitable(value) else value
        except Exception as error:
            self._error = error

    def whole(self) -> Any:
        """Make the call on a thread that has no event loop and can be left behind, and give its value."""
        return self._await(value) if _awaitable(value := self.call()) else value

    def settle(self, outcome: Callable[[], Any]) -> None:
        """Take what `outcome` returns or raises as the call's own."""
        try:
            self._value = outcome()
        except Exception as error:
            self._error = error

    def _await(self, awaitable: Awaitable[Any]) -> Any:
        from agentkit.runtime.looping import run

        return run(within(self.deadline, awaitable))

    async def _off_loop(self) -> Any:
        bell = _Bell()
        job = POOL.start(self.call, bell.ring_from_afar)
        try:
            await bell.wait(self.deadline)
        finally:
            job.wanted = False
        return job.result()  # Python turns a StopIteration, which no future can hold, into a RuntimeError.


class _Bell:
    """Wakes one coroutine, at a fraction of the cost of `asyncio.wait`."""

    __slots__ = ("_future", "_loop", "_rung")

    def __init__(self) -> None:
        import asyncio

        self._loop = asyncio.get_running_loop()
        self._future: asyncio.Future[None] = self._loop.create_future()
        self._rung = False

    def ring(self, _: object = None) -> None:
        self._rung = True
        self._wake()

    def ring_from_afar(self, _: object) -> None:
        try:  # noqa: SIM105
            self._loop.call_soon_threadsafe(self.ring)
        except RuntimeError:  # The loop is closed, so nobody waits.
            pass

    async def wait(self, deadline: Deadline) -> None:
        while (seconds := patience(deadline)) is not None:
            timer = self._loop.call_later(seconds, self._wake)
            try:
                await self._future
            finally:
                timer.cancel()
            if self._rung:
                return
            deadline.check()
            self._future = self._loop.create_future()
        await self._future

    def _wake(self) -> None:
        if not self._future.done():
            self._future.set_result(None)


async def within(deadline: Deadline, awaitable: Awaitable[Any]) -> Any:
    """Await something, or cancel it and raise DeadlineError on time."""
    if patience(deadline) is None:
        return await awaitable
    import asyncio

    # asyncio.timeout would wait for a task that ignores its cancellation.
    task, bell = asyncio.ensure_future(awaitable), _Bell()
    task.add_done_callback(bell.ring)
    try:
        await bell.wait(deadline)
        return task.result()
    finally:
        if task.done():
            _drop(task)
        else:
            await stop([task], deadline)


async def stop(tasks: "Collection[asyncio.Future[Any]]", deadline: Deadline) -> None:
    """Cancel tasks, and give them a moment to end."""
    import asyncio

    if running := [task for task in tasks if task.cancel()]:
        for task in running:
            task.add_done_callback(_drop)
        await asyncio.wait(running, timeout=max(CLEAN_UP, min(_UNWIND, deadline.left)))


def _drop(task: "asyncio.Future[Any]") -> None:
    """Look at the error of a task that ended too late, or asyncio would print it."""
    if not task.cancelled():
        task.exception()


def _awaitable(value: object) -> bool:
    return hasattr(type(value), "__await__")  # inspect.isawaitable takes as long as a quick tool.

"""A tool's own code, kept from ending its run or from taking every thread."""

from collections.abc import Awaitable, Callable
from typing import Any

from agentkit.runtime.work import POOL
from agentkit.tools.function import OutageError, Tool, ToolError

_OVERDUE = 128  # Calls of one tool. One slow spell can leave dozens behind, and each holds only a thread.


class Contained:
    """One call. Raises OutageError if too many of the tool's calls are overdue."""

    __slots__ = ("_call", "_is_running", "_tool")

    def __init__(self, tool: Tool[..., Any], call: Callable[[], Any]) -> None:
        self._tool, self._call, self._is_running = tool, call, False
        if len(POOL.lost) >= _OVERDUE and sum(map(self._is_alike, POOL.lost.copy())) >= _OVERDUE:
            raise OutageError(
                f"The tool did not run, because {_OVERDUE} of its calls are overdue and still running.",
                "calls that hang",
            )

    def call(self) -> Any:
        """Make the call of a sync tool."""
        self._is_running = True
        try:
            value = self._call()
        except BaseException as error:
            if _is_exit(error) or type(error).__name__ == "CancelledError":  # asyncio is slow to import.
                raise _ended(error) from error
            raise
        finally:
            self._is_running = False
            POOL.lost.discard(self)
        return self._await(lambda: value) if hasattr(type(value), "__await__") else value

    def acall(self) -> Awaitable[Any]:
        """Make the call of an async tool."""
        return self._await(self._call)

    def leave(self) -> None:
        """Stop waiting for the call. If it still runs, it counts as overdue until it ends."""
        if self._is_running:
            POOL.lost.add(self)
            if not self._is_running:  # It ended between the two lines.
                POOL.lost.discard(self)

    async def _await(self, call: Callable[[], Any]) -> Any:
        import asyncio

        task = asyncio.current_task()
        assert task
        self._is_running, asked = True, task.cancelling()
        try:
            return await call()
        except BaseException as error:
            if _is_exit(error) or (isinstance(error, asyncio.CancelledError) and task.cancelling() == asked):
                raise _ended(error) from error
            raise
        finally:
            self._is_running = False
            POOL.lost.discard(self)

    def _is_alike(self, other: Any) -> bool:
        """By its description, since an agent that is built for each request has new tools each time."""
        return bool(other._tool.spec == self._tool.spec)


def _is_exit(error: BaseException) -> bool:
    """Say whether the tool itself asked to exit. A signal's handler runs inside it too, and is obeyed."""
    if not isinstance(error, SystemExit):
        return False
    import signal
    import traceback

    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    codes = {getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers}
    return all(frame.f_code not in codes for frame, _ in traceback.walk_tb(error.__traceback__))


def _ended(error: BaseException) -> ToolError:
    return ToolError(f"The tool ended with {error!r:.200}.")

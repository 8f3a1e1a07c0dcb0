"""One connection to an MCP server, on an event loop of its own, so that any thread or loop can use it."""

import asyncio
import atexit
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

import anyio
from mcp import Client, MCPError, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from agentkit.tools.function import OutageError, ToolError

_STOPPING = 8.0  # Seconds. The SDK takes at most 6.5 to end a server that ignores it.
_PAGES = 1000  # Of the list of tools. A server that gives more is going round in circles.


class Connection:
    """It starts at once, and is never opened again: when it ends, make another.

    Attributes:
        listed: Gives the server's tools once it is ready, or raises ToolError.
    """

    def __init__(
        self, transport: Callable[[], AbstractAsyncContextManager[Any]], name: str, timeout: float
    ) -> None:
        self._transport, self._name, self._timeout = transport, name, timeout
        self.listed: Future[list[types.Tool]] = Future()
        self.listed.set_running_or_notify_cancel()  # One caller that gives up must not cancel it for all.
        self._loop, self._ending = asyncio.new_event_loop(), asyncio.Event()
        self._open, self._exiting, self._lock = True, False, threading.Lock()
        self._thread = threading.Thread(target=self._run, name="agentkit-mcp", daemon=True)
        atexit.register(self._exit)
        self._thread.start()

    @property
    def is_open(self) -> bool:
        """False too in a forked process, which the thread does not reach."""
        return self._open and self._thread.is_alive()

    async def call(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        """Call a tool, once. Cancelling this cancels the server's work."""
        await asyncio.wrap_future(self.listed)
        with self._lock:
            if not self._open:
                raise OutageError(
                    f"The connection to the MCP server {self._name} closed. The tool did not run."
                )
            sent = asyncio.run_coroutine_threadsafe(self._call(name, arguments), self._loop)
        if not isinstance(outcome := await asyncio.wrap_future(sent), ToolError):
            return outcome
        # At exit nobody waits any more, and asyncio would print the error.
        raise asyncio.CancelledError if self._exiting else outcome

    def stop(self) -> None:
        """Begin to close, without waiting."""
        self._open = False
        with suppress(RuntimeError):  # The loop has closed already.
            self._loop.call_soon_threadsafe(self._ending.set)

    def close(self) -> None:
        """Close, and wait until a server that we started has ended."""
        self.stop()
        self._thread.join(_STOPPING)

    async def _call(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult | ToolError:
        """A failure is returned, since asyncio prints one that is raised after its caller gave up."""
        try:
            return await self._client.call_tool(name, arguments)
        except (ConnectionClosedError, SessionNotFoundError):
            self.stop()
        except MCPError as error:
            return (OutageError if error.code == types.INTERNAL_ERROR else ToolError)(error.message)
        except asyncio.CancelledError:
            if self._open:  # Else it is we who cancel, and the caller's own task must not seem cancelled.
                raise
        return OutageError(f"The connection to the MCP server {self._name} closed. The tool may have run.")

    def _exit(self) -> None:
        self._exiting = True
        self.close()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._hold())
        atexit.unregister(self._exit)

    async def _hold(self) -> None:
        """The SDK's contexts must be entered and left by one task, and cancelled only by anyio's means."""
        cause = "it was closed"
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._connect)
                await self._ending.wait()
                group.cancel_scope.cancel()
        except Exception as error:
            cause = self._cause(error)
        with self._lock:
            self._open = False
        await asyncio.sleep(0)  # Calls that were sent just now start, and so can be told.
        if not self.listed.done():
            self.listed.set_exception(OutageError(f"The MCP server {self._name} cannot be used: {cause}."))

    async def _connect(self) -> None:
        with anyio.fail_after(self._timeout) as starting:
            async with self._transport() as transport, Client(transport) as self._client:
                pages = [await self._client.list_tools()]
                while cursor := pages[-1].next_cursor:
                    if len(pages) == _PAGES:
                        raise ToolError("its list of tools does not end")
                    pages.append(await self._client.list_tools(cursor=cursor))
                starting.deadline = float("inf")
                self.listed.set_result([tool for page in pages for tool in page.tools])
                await anyio.sleep_forever()

    def _cause(self, error: BaseException) -> str:
        """Say what went wrong. Other errors' messages are left out, as they may hold the URL and its key."""
        match error:
            case BaseExceptionGroup():
                return self._cause(error.exceptions[0])
            case TimeoutError():
                return f"it was not ready within {self._timeout:g} seconds"
            case MCPError() | ToolError():
                return f"{error}"[:200].rstrip(".")
            case OSError() if error.strerror:
                return error.strerror
        return type(error).__name__

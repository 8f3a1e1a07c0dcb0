"""The tools of a server that speaks the Model Context Protocol."""

import asyncio
import json
import logging
import os
import re
import sys
import threading
import weakref
import zlib
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from agentkit.errors import InputError, MissingExtraError
from agentkit.runtime.guards import RateLimit, checked
from agentkit.tools.function import NAME, Tool, ToolError

try:
    import httpx2
    from mcp import StdioServerParameters, stdio_client, types
    from mcp.client.streamable_http import streamable_http_client

    from agentkit.tools.mcp_connection import Connection
except ImportError as error:
    raise MissingExtraError("Using an MCP server", "mcp") from error

_RESULT = 2**25  # Bytes in one streamed message. The SDK's 1 MB would fail a call that gives one screenshot.


class MCPTools:
    """A server's tools, to put in an agent's `tools`. It connects on first use, and again if that is lost.

    Args:
        server: A URL for streamable HTTP, or a command as a list, which is started and spoken to over stdio.
        headers: Sent with each HTTP request.
        env: The command's environment. It inherits only a few variables, such as PATH and HOME.
        only: The server's names of the tools to offer; by default, all.
        prefix: Put before each name, to keep two servers' tools apart.
        approval: Whether calls wait for approval, or the server's names of the tools whose calls do.
        trust_hints: Believe a server that says a tool only reads: it is then `safe`, and is left out of
            `approval=True`.
        timeout: Seconds to connect, and for each call in a run.
        rate_limit: A `RateLimit` that all of its tools share. Each has a circuit breaker of its own.
    """

    def __init__(
        self,
        server: str | Sequence[str | os.PathLike[str]],
        *,
        headers: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
        only: Collection[str] | None = None,
        prefix: str = "",
        approval: bool | Collection[str] = False,
        trust_hints: bool = False,
        timeout: float = 60.0,
        rate_limit: RateLimit | None = None,
    ) -> None:
        if not (isinstance(timeout, int | float) and timeout > 0):
            raise InputError(f"timeout must be a number of seconds, more than 0, not {timeout!r:.60}.")
        if isinstance(server, str) and re.match("https?://", server) and env is None:
            self._name, transport = (
                urlsplit(server).netloc.rpartition("@")[2],
                partial(_http, server, headers),
            )
        elif isinstance(server, list | tuple) and server and headers is None:
            self._name, transport = Path(server[0]).name, partial(_stdio, list(map(os.fspath, server)), env)
        else:
            raise InputError(
                "An MCP server is an http(s) URL, which may have headers, or a command as a list, such as "
                '["python", "server.py"], which may have env.'
            )
        self._open = partial(Connection, transport, self._name, timeout)
        self._only = None if only is None else _names(only)
        self._approval = approval if isinstance(approval, bool) else _names(approval)
        self._prefix, self._trust_hints, self._timeout = prefix, trust_hints, timeout
        self._rate_limit = checked(False, rate_limit)[1]
        self._lock, self._closed = threading.Lock(), False
        self._connection: Connection | None = None
        self._tools: list[Tool[..., Any]] | None = None

    def __iter__(self) -> Iterator[Tool[..., Any]]:
        if self._tools is None:
            try:
                self._tools = self._made(self._connected().listed.result())
            except BaseException:
                if self._connection:
                    self._connection.close()
                raise
        return iter(self._tools)

    def close(self) -> None:
        """Disconnect, and end a server that was started. It also happens when the program ends."""
        with self._lock:
            self._closed = True
        if self._connection:
            self._connection.close()

    def __enter__(self) -> Self:
        iter(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        await asyncio.wrap_future(self._connected().listed)
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def __repr__(self) -> str:
        return f"MCPTools({self._name!r})"

    def _connected(self) -> Connection:
        with self._lock:
            if self._closed:
                raise ToolError(f"The tools of the MCP server {self._name} were closed.")
            if not (self._connection and self._connection.is_open):
                self._connection = self._open()
                weakref.finalize(self, self._connection.stop)
            return self._connection

    def _made(self, listed: list[types.Tool]) -> list[Tool[..., Any]]:
        found = {each.name: each for each in listed}
        named = {*(self._only or ()), *(() if isinstance(self._approval, bool) else self._approval)}
        if missing := named - found.keys():  # A slip in `approval` would otherwise leave a tool unguarded.
            raise InputError(f"{self._name} has no tool {min(missing)!r}. It has: {', '.join(found):.1000}.")
        tools = []
        for own, name in _accepted(found, self._prefix).items():
            try:
                tools += [self._tool(found[own], name)] if self._only is None or own in self._only else []
            except InputError as error:
                if own in named:
                    raise
                logging.getLogger("agentkit").warning("A tool of %s is left out. %s", self._name, str(error))
        return tools

    def _tool(self, listed: types.Tool, name: str) -> Tool[..., Any]:
        async def call(**arguments: Any) -> Any:
            return _outcome(await self._connected().call(listed.name, arguments))

        safe = self._trust_hints and bool(listed.annotations and listed.annotations.read_only_hint)
        asked = self._approval
        return Tool(
            call,
            name,
            description=listed.description or listed.title or "",
            parameters=listed.input_schema,
            timeout=self._timeout,
            safe=safe,
            breaker=True,
            rate_limit=self._rate_limit,
            approval=asked and not safe if isinstance(asked, bool) else listed.name in asked,
        )


@asynccontextmanager
async def _http(url: str, headers: Mapping[str, str] | None) -> AsyncIterator[Any]:
    statuses: list[int] = []

    async def note(response: httpx2.Response) -> None:
        statuses[:] = [response.status_code]

    # No timeout here, as whole calls are timed.
    async with httpx2.AsyncClient(headers=headers, timeout=None, event_hooks={"response": [note]}) as client:
        try:
            yield streamable_http_client(
                url, http_client=client, max_sse_event_size=_RESULT, keep_open_on_network_error=True
            )
        except Exception:
            if statuses and statuses[0] >= 400:  # The SDK's error does not tell a wrong key from a wrong URL.
                raise ToolError(f"it answered with HTTP status {statuses[0]}") from None
            raise


@asynccontextmanager
async def _stdio(command: list[str], env: Mapping[str, str] | None) -> AsyncIterator[Any]:
    server = StdioServerParameters(command=command[0], args=command[1:], env=dict(env or {}))
    # A notebook's sys.stderr is no file that a process can inherit.
    yield stdio_client(server, errlog=sys.__stderr__)  # type: ignore[arg-type]


def _names(given: Collection[str]) -> set[str]:
    return {given} if isinstance(given, str) else set(given)


def _accepted(names: Collection[str], prefix: str) -> dict[str, str]:
    """Give each tool a name that providers accept, the same in whatever order they are listed."""
    plain = {name: re.sub(r"[^A-Za-z0-9_-]", "_", prefix + name) for name in names}
    uses = Counter(plain.values())
    return {
        name: made
        if NAME.fullmatch(made) and (uses[made] == 1 or made == prefix + name)
        else f"{made[:55]}_{zlib.crc32(name.encode(errors='replace')):08x}"
        for name, made in plain.items()
    }


def _outcome(result: types.CallToolResult) -> Any:
    """Give the text and the structured content, and once only what is in both."""
    text, data = "\n".join(map(_text, result.content)), result.structured_content
    if result.is_error:
        raise ToolError(text or (json.dumps(data, ensure_ascii=False) if data else "The tool failed."))
    if data is None or data == {"result": text}:  # The SDKs wrap what is no object in this way.
        return text
    with suppress(ValueError):
        repeated = [json.loads(_text(block)) for block in result.content]
        if data in [{"result": value} for value in (repeated, *repeated[:1])]:
            return data["result"]
        if repeated in ([], [data]):
            return data
    if data == {"result": list(map(_text, result.content))}:
        return data["result"]
    return f"{text}\n{json.dumps(data, ensure_ascii=False)}"


def _text(block: types.ContentBlock) -> str:
    match block:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case types.ResourceLink():
            return f"({block.name}: {block.uri})"
    return f"({block.type} content, not shown)"

"""A real MCP server, over stdio or, given the descriptor of a listening socket, streamable HTTP."""

import os
import socket
import sys
import time

import anyio
import uvicorn
from mcp import MCPError, types
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError


class Paged(MCPServer):
    async def _handle_list_tools(self, context, params):
        broken = types.Tool(
            name="broken", input_schema={"type": "object", "properties": {"a": {"type": "no"}}}
        )
        tools, at = [*await self.list_tools(), broken], int((params and params.cursor) or 0)
        more = at + 3 < len(tools) or "ENDLESS" in os.environ
        return types.ListToolsResult(tools=tools[at : at + 3], next_cursor=str(at + 3) if more else None)


server = Paged("shop", log_level="CRITICAL")
events = []


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def echo(text: str) -> str:
    return text


@server.tool()
def state() -> dict[str, object]:
    return {"pid": os.getpid(), "events": events, "given": os.getenv("GIVEN"), "secret": os.getenv("SECRET")}


@server.tool()
def chart() -> types.CallToolResult:
    content = [types.TextContent(text="Sales rose."), types.ImageContent(data="AAAA", mime_type="image/png")]
    return types.CallToolResult(content=content, structured_content={"sales": [1, 2]})


@server.tool()
def fail(how: str):
    raise ToolError("Out of stock.") if how == "tool" else MCPError(-32000, "Not today.")


@server.tool()
async def wait(seconds: float) -> str:
    try:
        await anyio.sleep(seconds)
    except anyio.get_cancelled_exc_class():
        events.append("cancelled")
        raise
    return "done"


@server.tool()
async def freeze():
    time.sleep(60)


@server.tool()
def die():
    os._exit(1)


for odd in ("files.read", "files/read", "files_read", "a.b", "x" * 100):
    server.add_tool((lambda name: lambda: name)(odd), name=odd)

if len(sys.argv) > 1:
    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        if scope["type"] != "http" or (b"x-key", b"right") in scope["headers"]:
            return await app(scope, receive, send)
        await send({"type": "http.response.start", "status": 401})
        await send({"type": "http.response.body"})

    uvicorn.Server(uvicorn.Config(guarded, log_level="critical")).run(
        [socket.socket(fileno=int(sys.argv[1]))]
    )
else:
    server.run()

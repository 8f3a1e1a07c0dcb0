"""Tools: functions that a model may call, and some that come ready made."""

from typing import TYPE_CHECKING

from agentkit.runtime.lazy import lazy_exports
from agentkit.tools.context import RunContext
from agentkit.tools.function import OutageError, Tool, ToolError, collect, tool

if TYPE_CHECKING:
    from agentkit.tools.calculator import calculate
    from agentkit.tools.graph import describe_knowledge, query_knowledge
    from agentkit.tools.mcp_tools import MCPTools
    from agentkit.tools.web import http_tool

_HOMES = {
    "MCPTools": "mcp_tools",
    "calculate": "calculator",
    "describe_knowledge": "graph",
    "http_tool": "web",
    "query_knowledge": "graph",
}
__all__ = [
    "MCPTools",
    "OutageError",
    "RunContext",
    "Tool",
    "ToolError",
    "calculate",
    "collect",
    "describe_knowledge",
    "http_tool",
    "query_knowledge",
    "tool",
]
__getattr__ = lazy_exports(__name__, _HOMES)

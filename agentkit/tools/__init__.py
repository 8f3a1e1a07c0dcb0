"""Tools: functions that a model may call."""

from agentkit.tools.context import RunContext
from agentkit.tools.function import Tool, collect, tool

__all__ = ["RunContext", "Tool", "collect", "tool"]

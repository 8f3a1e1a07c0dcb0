"""Tools: functions that a model may call."""

from agentkit.tools.function import Tool, tool

__all__ = ["Tool", "tool"]

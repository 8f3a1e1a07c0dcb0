"""Planners decide what to do next. They do no I/O: they yield requests, and the loop carries them out."""

from agentkit.planners.builtin import auto, direct, react
from agentkit.planners.parallel import parallel
from agentkit.planners.prompting import observed, opening
from agentkit.planners.protocol import AskModel, CallTools, Outcome, Plan, Planner, Retrieve, Run

__all__ = [
    "AskModel",
    "CallTools",
    "Outcome",
    "Plan",
    "Planner",
    "Retrieve",
    "Run",
    "auto",
    "direct",
    "observed",
    "opening",
    "parallel",
    "react",
]

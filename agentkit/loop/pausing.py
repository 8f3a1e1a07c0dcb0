"""Around the loop: a run's way into a pause, and out of one."""

from collections.abc import Collection, Generator, Sequence
from dataclasses import asdict
from typing import Any

from agentkit.conversation import Turn
from agentkit.errors import InputError
from agentkit.loop.attempts import Delegate
from agentkit.loop.state import Settings, State
from agentkit.paused import Paused, digest
from agentkit.planners.protocol import Run


def begin(agent: Settings, run: Run, sources: Collection[str] | None, turns: Sequence[Turn]) -> Paused:
    """Give a paused run with nothing in its journal yet."""
    return Paused(
        run.question, labels(sources), [turn.to_dict() for turn in turns], _identity(agent, run.output)
    )


def labels(sources: Collection[str] | None) -> list[str] | None:
    """Give sources in the one form that is saved."""
    return None if sources is None else [sources] if isinstance(sources, str) else sorted(sources)


def resuming(state: State, paused: Paused, doing: Generator[Any, None, Any]) -> Generator[Any, None, Any]:
    """Go on with a paused run, if the agent is the one that paused, and nobody else is going on with it."""
    now = _identity(state.agent, state.run.output)
    if changed := [part for part in now if now[part] != paused.agent.get(part)]:
        raise InputError(
            f"This run was paused with other {' and '.join(changed)}, so its approvals do not hold. "
            "Nothing ran. Resume it as it was set up, or start a new run."
        )
    with paused.claimed():
        try:
            result = yield from doing
            if result.stop_reason == "approval":
                paused.calls = state.journal.waiting
        finally:
            state.journal.flush()
    return result


def _identity(agent: Settings, output: object) -> dict[str, str]:
    tools = [
        [
            asdict(tool.spec),
            tool.approval,
            tool.safe,
            _identity(tool.function.agent, None)
            if isinstance(tool.function, Delegate)
            else _name(tool.function),
        ]
        for _, tool in sorted(agent.tools.items())
    ]
    parts = {
        "tools": tools,
        "instructions": agent.instructions,
        "planner": _name(agent.planner),
        "model": [
            [_name(m), str(getattr(m, "name", ""))] for m in getattr(agent.model, "models", [agent.model])
        ],
        "knowledge": agent.knowledge is not None,
        "output": output,
    }
    return {part: digest(value) for part, value in parts.items()}


def _name(thing: object) -> str:
    """Leave out the module, which is `__main__` in one process and not in the next."""
    thing = getattr(thing, "func", thing)
    return getattr(thing, "__qualname__", type(thing).__qualname__)

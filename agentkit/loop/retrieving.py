"""A request to the knowledge."""

import math
from collections.abc import Generator
from dataclasses import replace
from typing import Any

from agentkit.knowledge.evidence import EVERYTHING, Evidence
from agentkit.loop.state import Doing, State
from agentkit.planners.protocol import Retrieve
from agentkit.result import Step
from agentkit.runtime import tracing
from agentkit.runtime.cancelling import after
from agentkit.runtime.work import Work


def describe(state: State) -> Doing[str]:
    """Give the knowledge's types and relations."""
    with state.timings.stage("schema"):
        return (yield from look_up(state, EVERYTHING, tier="schema")).summary


def retrieve(state: State, request: Retrieve) -> Doing[Evidence]:
    """Give the evidence for a question, which joins the run's."""
    return state.keep((yield from state.record(Step("retrieve", request), _resolve(state, request.question))))


def look_up(state: State, question: str, **options: Any) -> Generator[Work, None, Evidence]:
    """Retrieve, and leave the run as it is. An agent's knowledge keeps a deadline by itself."""
    doing = _look_up(state, question, options)
    return doing if tracing.tracer is None else tracing.tracer.look_up(doing, state, question)


def _look_up(state: State, question: str, options: dict[str, Any]) -> Generator[Work, None, Evidence]:
    options |= {"deadline": state.deadline.timeout, "sources": state.sources, "priority": state.priority}
    limit = after(math.inf, state.deadline)  # But it cannot see a cancellation.
    yield (work := Work.of(state.agent.knowledge, "retrieve", limit, question, **options))
    found: Evidence = work.result()
    return found if found.question else replace(found, question=question)


def _resolve(state: State, question: str) -> Doing[Evidence]:
    with state.timings.stage("retrieve"):
        found = yield from _timed(state, question)
        if state.turns and question == state.run.question:
            from agentkit.loop.following import follow_up

            found = yield from follow_up(found, state.turns, lambda text: _timed(state, text))
    return found


def _timed(state: State, question: str) -> Doing[Evidence]:
    found = yield from look_up(state, question)
    state.timings.absorb(found.timings, "retrieve")
    return found

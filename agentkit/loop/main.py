"""The one loop that carries out what a planner asks for.

It does no I/O either: it yields `Work` for a sync or an async driver to do, and a `Step` when one ends.
"""

from collections.abc import Generator
from typing import Any

from agentkit.errors import DeadlineError, InputError
from agentkit.knowledge.evidence import Evidence
from agentkit.loop.asking import ask
from agentkit.loop.calling import Waiting, call_tools
from agentkit.loop.retrieving import describe, retrieve
from agentkit.loop.state import Doing, OverBudget, State
from agentkit.planners.answers import unfinished, waiting_for
from agentkit.planners.protocol import AskModel, CallTools, Outcome, Plan, Retrieve, check
from agentkit.result import Result
from agentkit.runtime import meters, tracing


def carry_out(state: State) -> Doing[Result]:
    """Follow the agent's planner to its end, or to a limit."""
    doing = _carry_out(state)
    return doing if tracing.tracer is None else tracing.tracer.run(doing, state)


def _carry_out(state: State) -> Doing[Result]:
    if not isinstance(plan := state.agent.planner(state.run), Generator):
        raise InputError("A planner must be a generator function, which yields its requests.")
    with state.timings.stage("run"):
        try:
            if state.agent.model is not None and state.agent.knowledge is not None:
                state.run.schema = yield from describe(state)
            outcome = yield from _follow(state, plan)
            if state.shape is not None:
                outcome = yield from _follow(state, state.shape.settle(state.run, outcome, state.asked))
        except DeadlineError:
            outcome = unfinished(state.held, "cancelled" if state.is_cancelled else "deadline")
        except OverBudget:
            outcome = unfinished(state.held, "budget")
        except Waiting:
            outcome = waiting_for(state.journal.waiting)
        except Exception:
            meters.count("run", "error")
            raise
        finally:
            plan.close()
    meters.record(state.timings)
    meters.count("run", outcome.stop_reason)
    return state.result(outcome)


def _follow(state: State, plan: Plan) -> Doing[Outcome]:
    response: Any = None
    while True:
        try:
            request = plan.send(response)
        except StopIteration as end:
            return _conclude(state, end.value)
        try:
            match request:
                case AskModel() if state.requests == state.agent.max_steps:
                    return unfinished(state.held, "step_limit")
                case AskModel():
                    response = yield from ask(state, request)
                case CallTools():
                    response = yield from call_tools(state, request.calls)
                case Retrieve() if state.agent.knowledge is None:
                    if response is not None:  # Nothing else would stop a planner that asks for ever.
                        state.deadline.check()
                    response = Evidence()
                case Retrieve():
                    response = yield from retrieve(state, request)
                case _:
                    raise InputError(
                        f"A planner yields Retrieve, AskModel or CallTools, not {request!r:.60}."
                    )
        except (TypeError, AttributeError):
            check(request)  # Only now, so that a sound request pays nothing.
            raise


def _conclude(state: State, outcome: object) -> Outcome:
    if isinstance(outcome, str):
        return Outcome(outcome)
    if not isinstance(outcome, Outcome):
        raise InputError(f"A planner returns text or an Outcome, not {outcome!r:.60}.")
    # Retrieval gives up early when no tier fits the time left.
    limited = outcome.stop_reason == "unknown" and state.deadline.timeout is not None
    if limited and (state.deadline.left == 0 or state.held.tier == "schema"):
        raise DeadlineError("The deadline passed.")
    return outcome

"""A planner's tool calls: approval first, then all at once, and their outcomes joined in the order asked."""

from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter

from agentkit.errors import DeadlineError, InputError
from agentkit.loop.attempts import Attempt, Delegate
from agentkit.loop.state import Doing, State
from agentkit.models.protocol import Message, ToolCall
from agentkit.planners import prompting
from agentkit.planners.protocol import Returned
from agentkit.runtime.together import Strand, together
from agentkit.tools.observation import MAX_CHARACTERS, Observation, shortened


class Waiting(Exception):
    """The run cannot go on until a person decides on the journal's `waiting` calls."""


def call_tools(state: State, calls: Sequence[ToolCall]) -> Doing[list[Message]]:
    """Give a message for each call, failed or not."""
    first, most = len(state.steps), state.agent.max_parallel
    attempts = [Attempt(state, call, f"{state.place}{first + at}") for at, call in enumerate(calls)]
    # None starts while one waits, since the model may have meant them to go together.
    if waiting := [ticket for attempt in attempts if (ticket := _clear(state, attempt))]:
        state.journal.waiting += waiting
        raise Waiting
    if not attempts:
        state.deadline.check()
    messages: list[Message] = []
    for start in range(0, len(attempts), most):
        group = attempts[start : start + most]
        due = [attempt for attempt in group if attempt.called.seen is None]
        yield from _in_waves(state, due) if len(due) > 1 else _make(state, due)
        for attempt in group:
            state.steps.append(step := attempt.step)
            state.spend(attempt.called.usage)
            if own := attempt.called.seen:
                step.result = seen = yield from _join(state, attempt, own)
                if attempt.called.found:  # The ids of its evidence would mean nothing to another tool.
                    own = replace(own, text=prompting.without_ids(own.text))
                messages.append(Returned("tool", seen.text, (), attempt.call.id, (), own))
            if not (attempt.is_replayed or attempt.is_waiting):
                yield step
        if any(attempt.is_waiting for attempt in group) and state.deadline.left:
            raise Waiting
        if len(messages) < start + len(group):
            raise DeadlineError("The deadline passed.")
    return messages


def _clear(state: State, attempt: Attempt) -> ToolCall | None:
    """Settle a call if it must not run. If a person has yet to decide on it, give it as they see it."""
    journal, tool = state.journal, attempt.tool
    if journal.paused and (saved := journal.recall(attempt.place, attempt.step)):
        if saved.seen:
            attempt.called, attempt.is_replayed = saved, True
            if state.purse and tool and isinstance(tool.function, Delegate):
                state.purse.recall(saved.usage, tool.function.agent.model)
        elif tool and not (
            tool.safe or isinstance(tool.function, Delegate)
        ):  # Another agent has a journal too.
            attempt.called.seen = Observation(prompting.prompt("interrupted"), failed=True)
    if attempt.called.seen or not (tool and tool.approval):
        return None
    try:
        attempt.bind(tool, state.deadline)
    except Exception as error:  # Nobody is asked about a call that could not run.
        state.deadline.check()
        attempt.fail(error)
    else:
        ticket = journal.ticket(attempt.place, attempt.call)
        attempt.id, (approved, reason) = ticket.id, journal.paused.decision(ticket)  # type: ignore[union-attr]
        if approved is None:
            return ticket
        if approved:
            return None
        attempt.fail(InputError(prompting.prompt("denied").format(reason=reason).strip()))
    journal.note(attempt.place, attempt.step, attempt.called)
    return None


def _in_waves(state: State, attempts: list[Attempt]) -> Doing[None]:
    """Agents that may stop for approval go first, since no side effect is to start while one waits."""
    gated = [
        a for a in attempts if a.tool and isinstance(a.tool.function, Delegate) and a.tool.function.may_wait
    ]
    later = [a for a in attempts if a.tool and not a.tool.safe and a not in gated] if gated else []
    yield from _make(state, [attempt for attempt in attempts if attempt not in later])
    if any(attempt.is_waiting for attempt in gated):
        for attempt in later:
            attempt.is_waiting = True
    elif later and state.deadline.left:
        yield from _make(state, later)


def _make(state: State, attempts: list[Attempt]) -> Doing[None]:
    if not attempts:
        return
    state.deadline.check()
    journal = state.journal
    for attempt in attempts:
        journal.note(attempt.place, attempt.step, attempt.called)
    if journal.paused:
        journal.flush()  # Before they start, so that not even a crash lets one run twice.
    start = perf_counter()
    try:
        if len(attempts) == 1:
            yield from attempts[0].make()
        else:
            yield (work := together([_recorded(a) if journal.paused else a.make() for a in attempts]))
            work.result()
    finally:
        state.timings.include({"tools": perf_counter() - start}, start)
        for attempt in attempts:
            if attempt.is_known:
                state.timings.include({f"tools/{attempt.call.name}": attempt.step.seconds}, start)
            if journal.paused:
                journal.note(attempt.place, attempt.step, attempt.called)
        if journal.paused:
            journal.flush()
    for attempt in attempts:
        if attempt.overload:
            raise attempt.overload


def _recorded(attempt: Attempt) -> Strand:
    """Write a call's end at once, so that a crash in a slower one does not lose it."""
    yield from attempt.make()
    attempt.state.journal.note(attempt.place, attempt.step, attempt.called)
    attempt.state.journal.flush()


def _join(state: State, attempt: Attempt, seen: Observation) -> Doing[Observation]:
    """Add a call's evidence to the run's, and give what the model is to see."""
    called, tool = attempt.called, attempt.tool
    for evidence in called.found:
        seen = Observation(prompting.renumbered(seen.text, evidence, state.keep(evidence)), seen.failed)
    if tool and tool.exact and not seen.failed:
        state.router.exact |= {seen.text, prompting.as_data(seen.text)}
    elif len(seen.text) > MAX_CHARACTERS:
        try:
            seen = yield from state.aside(
                "context", shortened, seen, state.run.question, attempt.call.arguments
            )
        except DeadlineError:  # The call did end, which its step must show.
            seen = Observation(
                seen.text[:MAX_CHARACTERS] + "\n(shortened: the rest is not shown)", seen.failed
            )
    if called.shown is not None:
        before, found = state.held, state.keep(called.shown)
        is_new = tool is not None or (state.held.facts, state.held.passages) != (
            before.facts,
            before.passages,
        )
        seen = Observation(prompting.with_evidence(state.run, seen.text, found, is_new=is_new))
    return seen

"""From a caller's question and options to a run, and from its end back to the caller."""

from collections.abc import Collection, Generator, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict

from agentkit.errors import InputError
from agentkit.loop.journal import Journal
from agentkit.loop.main import carry_out
from agentkit.loop.state import Settings, State
from agentkit.models.protocol import Delta
from agentkit.result import Result, Step
from agentkit.runtime.cancelling import Cancellable, Flag
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.work import Work

if TYPE_CHECKING:
    from agentkit.conversation import Conversation
    from agentkit.models.budget import Budget
    from agentkit.paused import Paused
    from agentkit.runtime.admission import Priority


class RunOptions(TypedDict, total=False):
    """The keywords of a run.

    Attributes:
        deadline: Seconds in which to answer.
        sources: The only sources that the run may see.
        priority: Of its retrievals, when a knowledge base is busy.
        output: A type. The result's `output` is then a value of it.
        conversation: The earlier turns, to which this one is added.
        context: Anything, for the tools that take a `RunContext`. The model never sees it.
        cancel: An event. Once it is set, the run stops as it would at a deadline.
        budget: One or more, which apply beside the agent's own.
    """

    deadline: float | None
    sources: Collection[str] | None
    priority: "Priority"
    output: Any
    conversation: "Conversation | None"
    context: Any
    cancel: Flag | None
    budget: "Budget | Sequence[Budget] | None"


def start(
    agent: Settings, question: "str | Paused", options: RunOptions, *, deltas: bool
) -> Generator[Work | Step | Delta | Result, None, None]:
    """Give all that a run needs done and has to say. The last item is the Result."""
    if unknown := options.keys() - RunOptions.__optional_keys__:
        raise InputError(
            f"A run has no option {min(unknown)!r}. It takes {', '.join(RunOptions.__annotations__)}."
        )
    paused = None if isinstance(question, str) else _paused(question)
    state = _state(agent, question if isinstance(question, str) else question.question, paused, options)
    state.deltas = deltas
    if paused:
        from agentkit.loop.pausing import resuming

        result: Result = yield from resuming(state, paused, carry_out(state))
    else:
        result = yield from carry_out(state)
    if result.stop_reason == "approval":
        result.paused = paused or state.journal.flush()
        result.paused.calls = state.journal.waiting
    elif (conversation := options.get("conversation")) is not None:
        from agentkit.loop.pausing import labels

        conversation.add(state.run.question, result, labels(state.sources), paused.id if paused else None)
    yield result


def _state(agent: Settings, question: str, paused: "Paused | None", options: RunOptions) -> State:
    if not (isinstance(question, str) and question.strip()):
        raise InputError("The question is empty. Ask something.")
    sources, cancel, seconds = options.get("sources"), options.get("cancel"), options.get("deadline")
    if isinstance(sources, Iterator):
        sources = tuple(sources)  # Every retrieval of the run reads them.
    if cancel is not None and not hasattr(cancel, "is_set"):
        raise InputError(f"cancel must be a threading.Event or an asyncio.Event, not {cancel!r:.60}.")
    deadline = Deadline(seconds) if cancel is None else Cancellable(seconds, cancel)
    state = State.of(agent, question, Journal(paused), deadline, sources, options.get("context"))
    if "priority" in options:
        from agentkit.runtime.admission import PRIORITIES

        if (priority := options["priority"]) not in PRIORITIES:
            raise InputError(f"priority must be 'high', 'normal' or 'low', not {priority!r:.60}.")
        state.priority = priority
    if agent.budgets or options.get("budget") is not None:
        from agentkit.loop.spending import open_purse

        state.purse = open_purse(agent, options.get("budget"))
    if (kind := options.get("output")) not in (None, str):
        from agentkit.planners.typed import shape

        if agent.model is None:
            raise InputError('output needs a model to write it. Give one, as in Agent("local", ...).')
        state.shape = shape(kind, state.run.has_knowledge)
        state.run.output = state.shape.schema
    if paused or options.get("conversation") is not None:
        _remember(state, paused, options.get("conversation"))
    state.journal.begin = partial(_begin, agent, state.run, state.sources, state.turns)
    return state


def _begin(*start: Any) -> "Paused":
    from agentkit.loop.pausing import begin  # Only a run that pauses pays for its imports.

    return begin(*start)


def _remember(state: State, paused: "Paused | None", given: object) -> None:
    """A paused run keeps the turns and the sources that it began with."""
    from agentkit.conversation import Conversation, Turn
    from agentkit.loop.pausing import labels

    if not isinstance(given, Conversation | None):
        raise InputError(f"conversation must be a Conversation, not {given!r:.60}.")
    turns = given.within(state.sources) if given else []
    if paused:
        if state.sources is not None and labels(state.sources) != paused.sources:
            raise InputError("This run was paused with other sources. Leave them out, and it keeps its own.")
        state.sources, turns = paused.sources, list(map(Turn.from_dict, paused.turns))
    state.turns, state.run.history = turns, Conversation(turns).messages()


def _paused(given: object) -> "Paused":
    from agentkit.paused import Paused

    if not isinstance(given, Paused):
        raise InputError(f"The question must be text, or a result's `paused`, not {given!r:.60}.")
    return given

"""One tool call, with its time limit and retries. It leaves its run as it is, so several can go at once."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from copy import deepcopy
from typing import Any, cast

from agentkit.errors import DeadlineError, InputError, OverloadError
from agentkit.knowledge.evidence import Evidence
from agentkit.loop import guarding
from agentkit.loop.containing import Contained
from agentkit.loop.journal import Called
from agentkit.loop.retrieving import look_up
from agentkit.loop.state import State
from agentkit.models.protocol import ToolCall
from agentkit.result import Result, Step
from agentkit.runtime import tracing
from agentkit.runtime.cancelling import after
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.work import Work
from agentkit.tools.context import RunContext, Watched
from agentkit.tools.function import OutageError, Tool
from agentkit.tools.observation import Observation, observe, observe_failure
from agentkit.tools.search import FIND_TOOLS, SEARCH, read_question

_FLAT = frozenset([str, int, float, bool])
_BACKOFF = 0.1  # Seconds before a first retry, doubled for each further one: a dropped connection's scale.


class Delegate:
    """The function of a tool that is another agent. The loop runs that agent inside the calling run."""

    def __init__(self, agent: Any) -> None:
        self.agent = agent

    @property
    def may_wait(self) -> bool:
        """Whether the agent, or one that it asks, has a tool that needs approval."""
        tools = self.agent.tools.values()
        return any(t.approval or (isinstance(t.function, Delegate) and t.function.may_wait) for t in tools)

    def __call__(self, question: str) -> str:
        """Ask another agent.

        Args:
            question: The whole task. That agent sees nothing else of this conversation.
        """
        return str(self.agent.run(question))


class Attempt:
    """A call, on its way from the planner to `called`. If that ends with no `seen`, it waits or was cut."""

    __slots__ = (
        "call",
        "called",
        "context",
        "error_type",
        "has_begun",
        "id",
        "is_replayed",
        "is_waiting",
        "overload",
        "place",
        "state",
        "step",
        "tool",
    )

    def __init__(self, state: State, call: ToolCall, place: str) -> None:
        self.state, self.call, self.place, self.id = state, call, place, call.id
        self.step, self.called = Step("tool", call), Called()
        self.has_begun = self.is_replayed = self.is_waiting = False
        self.context: RunContext | None = None
        self.error_type = ""
        self.overload: OverloadError | None = None
        self.tool = state.agent.tools.get(call.name)
        if call.name == FIND_TOOLS and state.agent.catalogue:
            self.tool = state.agent.catalogue.finder

    @property
    def is_known(self) -> bool:
        """Whether the call names a tool that the agent has."""
        return self.tool is not None or (self.call.name == SEARCH.name and self.state.run.has_knowledge)

    def fail(self, error: Exception) -> None:
        """End the call with an error for the model to read."""
        self.called.seen, self.error_type = observe_failure(error), type(error).__name__

    def bind(self, tool: Tool[..., Any], limit: Deadline) -> tuple[Callable[[], Any], RunContext | None]:
        """Give the call, ready to make, and the context that it was given."""
        state, context = self.state, None
        if tool.wants_context:
            question, knowledge = state.run.question, state.agent.knowledge
            kind = RunContext if tool.cache is None else Watched
            context = kind(question, state.context, state.sources, limit, knowledge, self.id)
        given = self.call.arguments
        if isinstance(given, dict) and not _FLAT.issuperset(map(type, given.values())):
            given = deepcopy(given)  # A tool may change a list, and the journal must keep what was asked.
        return tool.bind(given, context), context

    def make(self) -> Generator[Work, None, None]:
        """Make the call. Only the run's own deadline leaves it with no outcome."""
        return self._make() if tracing.tracer is None else tracing.tracer.tool(self._make(), self)

    def _make(self) -> Generator[Work, None, None]:
        start = time.perf_counter()
        try:
            if (tool := self.tool) is not None:
                calling = self._persist(tool)
                if tool.breaker is not None:
                    calling = guarding.breaking(self, tool, calling)
                yield from calling if tool.cache is None else guarding.reusing(self, tool, calling)
            elif self.is_known:
                self.called.shown = yield from look_up(self.state, read_question(self.call.arguments))
                self.called.seen = Observation("", form="words")
            else:
                raise InputError(
                    f"There is no tool named {self.call.name!r:.80}. The tools are: {self._names()}."
                )
        except Exception as error:
            if isinstance(error, OverloadError) and (tool is None or isinstance(tool.function, Delegate)):
                self.overload = error  # The run's own retrieval was refused, which is for its caller to know.
            elif self.state.deadline.left or not isinstance(error, DeadlineError):
                self.fail(error)
        self.step.seconds = time.perf_counter() - start

    def _persist(self, tool: Tool[..., Any]) -> Generator[Work, None, None]:
        deadline = self.state.deadline
        for tries in range(tool.retries + 1):
            if tool.rate_limit is not None:
                self.bind(tool, deadline)  # Wrong arguments must not use up a turn.
                yield from guarding.turn(tool.rate_limit, deadline)
            limit = deadline if tool.timeout is None else after(min(tool.timeout, deadline.left), deadline)
            bound, self.context = self.bind(tool, limit)
            self.has_begun = True
            try:
                if isinstance(tool.function, Delegate):
                    return (yield from self._delegate(tool.function, bound, limit))
                own = Contained(tool, bound)
                try:
                    yield (
                        work := Work(limit, own.acall, own.acall) if tool.is_async else Work(limit, own.call)
                    )
                finally:
                    own.leave()
                return self._take(work.result(), self.context)
            except Exception as error:
                # An InputError says that the arguments are wrong, and they would be so again.
                if tries < tool.retries and deadline.left and not isinstance(error, InputError):
                    yield guarding.pause(deadline, _BACKOFF * 2**tries)
                elif isinstance(error, DeadlineError) and deadline.left and not limit.left:
                    doubt = "" if tool.safe else " It may have had its effect, or may still have it."
                    raise OutageError(
                        f"The tool did not end within {tool.timeout:g} s.{doubt}", "a timeout"
                    ) from None
                else:
                    raise

    def _take(self, value: object, context: RunContext | None) -> None:
        if context is not None:
            if not all(isinstance(found, Evidence) for found in context.found):
                raise InputError(
                    "The tool ran, but put something other than Evidence in its context's found."
                )
            self.called.found = tuple(context.found)
        if isinstance(value, Evidence):
            self.called.shown, self.called.seen = value, Observation("", form="words")
        else:
            self.called.seen = observe(value)

    def _delegate(self, delegate: Delegate, bound: Any, limit: Deadline) -> Generator[Work, None, None]:
        from agentkit.loop.main import carry_out  # The loop calls itself here.
        from agentkit.planners import citing

        outer = self.state
        inner = State.of(
            delegate.agent, bound.keywords["question"], outer.journal, limit, outer.sources, outer.context
        )
        if outer.purse or delegate.agent.budgets:
            from agentkit.loop.spending import Purse

            inner.purse = Purse(delegate.agent.budgets, outer.purse)
        inner.priority = outer.priority
        inner.place, doing = f"{self.place}/", carry_out(inner)
        self.step.steps = inner.steps
        try:
            with closing(doing):
                while True:
                    if isinstance(item := next(doing), Work):
                        yield item
        except StopIteration as end:
            result = cast(Result, end.value)
        finally:
            self.called.usage = inner.usage
        self.is_waiting = result.stop_reason == "approval"
        if result.stop_reason in ("deadline", "cancelled"):
            limit.check()
        if not self.is_waiting:
            # Its ids mean nothing here, so what it cited is shown again under this run's.
            self.called.shown = citing.as_evidence(result.citations)
            text = citing.without(result.answer, [*result.citations, *result.unverified])
            failed = result.stop_reason not in ("answered", "unknown")
            self.called.seen = Observation(
                text, failed, "text" if result.stop_reason == "answered" else "words"
            )

    def _names(self) -> str:
        state = self.state
        names = [*state.offered, FIND_TOOLS] if state.agent.catalogue else [*state.agent.tools]
        return ", ".join(names + [SEARCH.name] * state.run.has_knowledge) or "none"

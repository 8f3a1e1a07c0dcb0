"""All that one run holds."""

from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar, cast

from agentkit.errors import DeadlineError
from agentkit.knowledge.evidence import Evidence, Knowledge
from agentkit.loop.journal import Journal
from agentkit.models.protocol import Delta, Model, ToolSpec, Usage
from agentkit.planners.protocol import AskModel, Outcome, Planner, Run
from agentkit.planners.routing import Router
from agentkit.result import Result, Step
from agentkit.runtime.cancelling import Cancellable
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.timers import Timings
from agentkit.runtime.work import Work
from agentkit.tools.function import Tool
from agentkit.tools.search import SEARCH

if TYPE_CHECKING:
    from agentkit.conversation import Turn
    from agentkit.loop.offering import Catalogue
    from agentkit.loop.spending import Purse
    from agentkit.models.budget import Budget
    from agentkit.planners.typed import Shape

T = TypeVar("T")
Doing = Generator[Work | Step | Delta, None, T]


class OverBudget(Exception):
    """The run's next request to its model does not fit in a budget."""


class Settings(Protocol):
    """What the loop reads of an agent."""

    model: Model | None
    knowledge: Knowledge | None
    tools: Mapping[str, Tool[..., Any]]
    specs: tuple[ToolSpec, ...]
    exact: frozenset[str]
    grounded: bool
    planner: Planner
    instructions: str | None
    max_steps: int
    max_parallel: int
    context_tokens: int | None
    catalogue: "Catalogue | None"
    budgets: "tuple[Budget, ...]"


@dataclass(slots=True)
class State:
    """One run. Only the thread or task that drives the run touches it.

    Attributes:
        model: The agent's, until a budget changes it for a cheaper one.
        place: What comes before a step's number in the journal, which agents that are tools share.
        asked: The planner's latest request to the model.
        offered: The names of the tools that the model has been shown, if there are too many to show all.
    """

    agent: Settings
    run: Run
    router: Router
    journal: Journal
    deadline: Deadline
    sources: Collection[str] | None
    context: Any
    model: Model | None
    purse: "Purse | None" = None
    shape: "Shape | None" = None
    turns: "Sequence[Turn]" = ()
    place: str = ""
    deltas: bool = False
    priority: str = "normal"
    evidence: Evidence | None = None
    steps: list[Step] = field(default_factory=list)
    timings: Timings = field(default_factory=Timings)
    requests: int = 0
    asked: AskModel | None = None
    offered: dict[str, None] = field(default_factory=dict)
    _tokens: tuple[int, int, int] = (0, 0, 0)

    @classmethod
    def of(
        cls, agent: Settings, question: str, journal: Journal, deadline: Deadline, sources: Any, context: Any
    ) -> Self:
        """Give the state in which an agent begins on a question."""
        knows = agent.knowledge is not None
        run = Run(question, agent.instructions, agent.specs + (SEARCH,) * knows, knows, agent.exact)
        run.grounded = agent.grounded
        router = Router(run, agent.model, agent.context_tokens)
        return cls(agent, run, router, journal, deadline, sources, context, agent.model)

    @property
    def held(self) -> Evidence:
        """All the evidence so far."""
        return self.evidence or Evidence()

    @property
    def is_cancelled(self) -> bool:
        """Whether the caller has called the run off."""
        return isinstance(self.deadline, Cancellable) and self.deadline.flag.is_set()

    @property
    def usage(self) -> Usage:
        """The tokens so far."""
        return Usage(*self._tokens)

    def spend(self, used: Usage) -> None:
        """Count a request's tokens."""
        read, written, cached = self._tokens
        self._tokens = read + used.input_tokens, written + used.output_tokens, cached + used.cached_tokens

    def keep(self, found: Evidence) -> Evidence:
        """Add to the run's evidence. Gives the same evidence, under ids that hold for the whole run."""
        if self.evidence is None:
            self.evidence = found
        else:
            self.evidence = self.evidence.joined(found)
            found = found.numbered_as(self.evidence)
        self.router.note(found)
        return found

    def record(self, step: Step, doing: Doing[T]) -> Doing[T]:
        """Do a retrieval or a model request, unless the journal has its result, and announce its end."""
        place = f"{self.place}{len(self.steps)}"
        if self.journal.paused and (saved := self.journal.recall(place, step)):
            self.steps.append(step)
            step.result = saved
            return cast(T, saved)
        if self.steps or step.kind != "retrieve":  # Even with no time, a first retrieval gives a summary.
            self.deadline.check()
        self.steps.append(step)
        start = perf_counter()
        try:
            step.result = cast(Any, (yield from doing))
            self.journal.note(place, step, step.result)
        except DeadlineError:
            step.result = None
        step.seconds = perf_counter() - start
        yield step
        if step.result is None:
            raise DeadlineError("The deadline passed.")
        return cast(T, step.result)

    def aside(self, stage: str, function: Callable[..., T], *args: Any) -> Doing[T]:
        """Do slow work of our own, which could outlast the deadline or hold up an event loop."""
        with self.timings.stage(stage):
            yield (work := Work(self.deadline, partial(function, *args)))
        return cast(T, work.result())

    def result(self, outcome: Outcome) -> Result:
        """Give the run's end, with the answer's citations checked."""
        answer, reason = outcome.answer, outcome.stop_reason
        result = Result(answer, reason, self.held, self.steps, self.timings, self.usage, outcome.output)
        result.question = self.run.question
        result.cost = self.purse.cost if self.purse else None
        if self.shape is None:
            result.output = answer
        if self.evidence is not None and reason in ("answered", "unknown", "token_limit"):
            from agentkit.planners import citing

            sent = [step.request for step in self.steps if isinstance(step.request, AskModel)]
            if sent and "[" in answer and self.shape is None:
                checked = citing.check(answer, self.run.question, self.evidence, sent)
                result.answer, result.citations, result.unverified = checked
                result.output = result.answer
            if reason == "answered" and not (result.citations or result.unverified):
                result.citations = citing.behind(self.evidence, answer if sent else None)
        return result

"""The one loop that carries out what a planner asks for.

It does no I/O either: it yields `Work` for a sync or an async driver to do, and a `Step` when one ends.
"""

from collections.abc import Callable, Collection, Generator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter
from typing import Any, TypeVar, cast

from agentkit.errors import ContextError, DeadlineError, InputError, ModelError
from agentkit.knowledge.evidence import EVERYTHING, Evidence, Knowledge
from agentkit.models.protocol import Delta, Message, Model, Reply, ToolCall, Usage
from agentkit.planners.answers import unfinished
from agentkit.planners.prompting import search_result
from agentkit.planners.protocol import AskModel, CallTools, Outcome, Plan, Retrieve, Run
from agentkit.planners.routing import WHOLE, Router
from agentkit.result import Result, Step
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.flow import Flow
from agentkit.runtime.timers import Timings
from agentkit.runtime.work import Work
from agentkit.tools.function import Tool
from agentkit.tools.observation import MAX_CHARACTERS, Observation, observe, observe_failure, shortened
from agentkit.tools.search import SEARCH, read_question

T = TypeVar("T")
Doing = Generator[Work | Step | Delta, None, T]

_NEVER = Deadline()
_RETRIES = 2  # Smaller requests to try, after a model says that one is too long.
_GRACE = 0.01  # Seconds for a source that stops at the deadline to hand over: two of Python's thread slices.


@dataclass(slots=True)
class Loop:
    """All the state of one run."""

    run: Run
    router: Router
    model: Model | None
    knowledge: Knowledge | None
    tools: Mapping[str, Tool[..., Any]]
    requests_left: int
    deadline: Deadline
    sources: Collection[str] | None
    deltas: bool
    _evidence: Evidence | None = None
    _steps: list[Step] = field(default_factory=list)
    _timings: Timings = field(default_factory=Timings)
    _tokens: tuple[int, int, int] = (0, 0, 0)

    def carry_out(self, plan: Plan) -> Generator[Work | Step | Delta | Result, None, None]:
        """Follow a plan to its end, or to a limit. The last item is the Result."""
        with self._timings.stage("run"):
            try:
                if self.model is not None and self._is_ours:
                    self.run.schema = yield from self._describe()
                outcome = yield from self._follow(plan)
            except DeadlineError:
                outcome = unfinished(self._held, "deadline")
            finally:
                plan.close()
        usage = Usage(*self._tokens)
        yield Result(outcome.answer, outcome.stop_reason, self._held, self._steps, self._timings, usage)

    @property
    def _held(self) -> Evidence:
        return self._evidence or Evidence()

    @property
    def _is_ours(self) -> bool:
        """Whether the knowledge works in bounded steps, and so needs no thread to keep a deadline."""
        return type(self.knowledge).__module__.startswith("agentkit.")

    @property
    def _scope(self) -> dict[str, Any]:
        return {"deadline": self.deadline.timeout, "sources": self.sources}

    def _describe(self) -> Doing[str]:
        with self._timings.stage("schema"):
            work = Work.of(self.knowledge, "retrieve", _NEVER, EVERYTHING, tier="schema", **self._scope)
            yield work
        return str(work.result().summary)

    def _follow(self, plan: Plan) -> Doing[Outcome]:
        response: Any = None
        while True:
            try:
                request = plan.send(response)
            except StopIteration as end:
                return self._conclude(end.value)
            match request:
                case AskModel() if self.requests_left == 0:
                    return unfinished(self._held, "step_limit")
                case AskModel():
                    step = Step("model", request, route=WHOLE)
                    response = yield from self._record(step, self._ask(request, step))
                case CallTools():
                    response = []
                    for call in request.calls:
                        seen = yield from self._record(Step("tool", call), self._call(call))
                        response.append(Message("tool", seen.text, call_id=call.id))
                case Retrieve() if self.knowledge is None:
                    response = Evidence()
                case Retrieve():
                    response = yield from self._record(Step("retrieve", request), self._retrieve(request))
                case _:
                    raise InputError(
                        f"A planner yields Retrieve, AskModel or CallTools, not {request!r:.60}."
                    )

    def _conclude(self, outcome: object) -> Outcome:
        if isinstance(outcome, str):
            return Outcome(outcome)
        if not isinstance(outcome, Outcome):
            raise InputError(f"A planner returns text or an Outcome, not {outcome!r:.60}.")
        if outcome.stop_reason == "unknown" and self.deadline.timeout is not None:
            # Retrieval gives up early when no tier fits the time left.
            hurried = self.deadline.left == 0 or self._held.tier == "schema"
            return unfinished(self._held, "deadline") if hurried else outcome
        return outcome

    def _record(self, step: Step, doing: Doing[Any]) -> Doing[Any]:
        """Journal a step, and announce it when it ends."""
        if self._steps or step.kind != "retrieve":  # Even with no time, a first retrieval gives a summary.
            self.deadline.check()
        self._steps.append(step)
        start = perf_counter()
        try:
            step.result = yield from doing
        except DeadlineError:
            step.result = None
        step.seconds = perf_counter() - start
        yield step
        if step.result is None:
            raise DeadlineError("The deadline passed.")
        return step.result

    def _retrieve(self, request: Retrieve) -> Doing[Evidence]:
        limit = _NEVER if self._is_ours else Deadline(self.deadline.left + _GRACE)
        with self._timings.stage("retrieve"):
            yield (work := Work.of(self.knowledge, "retrieve", limit, request.question, **self._scope))
            found = work.result()
            if not isinstance(found, Evidence):
                raise InputError(f"The knowledge's retrieve must return Evidence, not {found!r:.60}.")
            stages = found.timings.items()  # Its own outer stage is the one that is open here.
            self._timings.include({n.removeprefix("retrieve/"): s for n, s in stages if n != "retrieve"})
        found = found if found.question else replace(found, question=request.question)
        self.router.note(found)
        self._evidence = self._evidence.joined(found) if self._evidence else found
        return found

    def _ask(self, request: AskModel, step: Step) -> Doing[Reply]:
        if self.model is None:
            raise InputError('This planner needs a model. Give one, as in Agent("local", ...).')
        self.requests_left -= 1
        sent, retries = request, _RETRIES
        if not self.router.plainly_fits(request):
            sent, step.route = yield from self._shorten(self.router.fit, request)
        while True:
            try:
                step.request = sent
                return (yield from self._complete(sent))
            except ContextError as error:
                if (retries := retries - 1) < 0:
                    raise
                sent, step.route = yield from self._shorten(self.router.refit, request, sent, error)

    def _complete(self, request: AskModel) -> Doing[Reply]:
        streams = self.deltas and hasattr(self.model, "stream")
        method = "stream" if streams else "complete"
        given, left = (request.messages, request.tools), self.deadline.timeout
        work = (Flow if streams else Work).of(self.model, method, self.deadline, *given, deadline=left)
        with self._timings.stage("model"):
            yield work
        if not isinstance(reply := work.result(), Reply):
            raise ModelError(f"The model's {method} must end with a Reply, not {reply!r:.60}.")
        (read, written, cached), used = self._tokens, reply.usage
        self._tokens = read + used.input_tokens, written + used.output_tokens, cached + used.cached_tokens
        if self.deltas and not streams and reply.text:
            yield Delta(reply.text)
        return reply

    def _shorten(self, function: Callable[..., T], *args: Any) -> Doing[T]:
        """Work on long text, which could outlast the deadline or hold up an event loop."""
        with self._timings.stage("context"):
            yield (work := Work(self.deadline, partial(function, *args)))
        return cast(T, work.result())

    def _call(self, call: ToolCall) -> Doing[Observation]:
        searching = call.name == SEARCH.name and self.knowledge is not None
        try:
            seen = observe((yield from self._search(call) if searching else self._run_tool(call)))
        except Exception as error:
            if isinstance(error, DeadlineError):
                self.deadline.check()  # Only the run's own deadline ends the run.
            seen = observe_failure(error)
        if not (seen.failed or searching) and self.tools[call.name].exact:
            self.router.exact.add(seen.text)
        elif len(seen.text) > MAX_CHARACTERS:
            return (yield from self._shorten(shortened, seen, self.run.question, call.arguments))
        return seen

    def _search(self, call: ToolCall) -> Doing[str]:
        request, before = Retrieve(read_question(call.arguments)), self._held
        with self._timings.stage("tools"), self._timings.stage(call.name):
            found = yield from self._retrieve(request)
        return search_result(self.run, found, is_new=self._held != before)

    def _run_tool(self, call: ToolCall) -> Doing[Any]:
        if (tool := self.tools.get(call.name)) is None:
            names = ", ".join([*self.tools, *[SEARCH.name] * (self.knowledge is not None)]) or "none"
            raise InputError(f"There is no tool named {call.name!r:.80}. The tools are: {names}.")
        bound = tool.bind(call.arguments)
        with self._timings.stage("tools"), self._timings.stage(call.name):
            yield (work := Work(self.deadline, bound, bound if tool.is_async else None))
        return work.result()

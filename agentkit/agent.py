"""The agent: its settings, and the sync and async ways to run it."""

from collections.abc import AsyncIterator, Callable, Collection, Generator, Iterable, Iterator
from typing import Any, cast

from agentkit.errors import InputError
from agentkit.loop import Knowledge, Loop
from agentkit.models.names import resolve
from agentkit.models.protocol import Model
from agentkit.planners import Planner, Run, auto, direct, react
from agentkit.result import Result, Step
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.work import Work
from agentkit.tools import Tool
from agentkit.tools.search import SEARCH

__all__ = ["Agent", "Result", "Step"]

_PLANNERS: dict[str, Planner] = {"auto": auto, "direct": direct, "react": react}


class Agent:
    """Answers questions from knowledge, a model and tools. It holds no run state, so threads can share it.

    Args:
        model: "local", "local:HF_ID", "openai:NAME", "ollama:NAME" or a `Model`. With none, the
            agent answers from its knowledge alone, or says that it cannot.
        knowledge: A `KnowledgeBase`.
        tools: Functions that the model may call.
        planner: "auto" (the default with a model), "direct", "react" or a generator function.
        instructions: Added to the model's system prompt.
        max_steps: The most model requests in one run.
    """

    def __init__(
        self,
        model: Model | str | None = None,
        knowledge: Knowledge | None = None,
        tools: Iterable[Callable[..., Any]] = (),
        planner: Planner | str | None = None,
        instructions: str | None = None,
        *,
        max_steps: int = 15,
    ) -> None:
        if knowledge is not None and not callable(getattr(knowledge, "retrieve", None)):
            raise InputError(f"knowledge must be a KnowledgeBase, not {knowledge!r:.60}. Open one first.")
        if not isinstance(instructions, str | None):
            raise InputError(f"instructions must be text, not {instructions!r:.60}.")
        if not isinstance(max_steps, int) or max_steps < 1:
            raise InputError(f"max_steps must be a whole number, 1 or more, not {max_steps!r}.")
        self.model = None if model is None else resolve(model)
        self.knowledge = knowledge
        self.planner = _planner(planner or (direct if model is None else auto))
        self.instructions = instructions
        self.max_steps = max_steps
        self._tools = _by_name(tools)
        self._specs = tuple(tool.spec for tool in self._tools.values())

    def run(
        self, question: str, *, deadline: float | None = None, sources: Collection[str] | None = None
    ) -> Result:
        """Answer within `deadline` seconds, seeing only the named `sources` if any are named."""
        *_, result = self.stream(question, deadline=deadline, sources=sources)
        return cast(Result, result)

    async def arun(
        self, question: str, *, deadline: float | None = None, sources: Collection[str] | None = None
    ) -> Result:
        """`run`, without blocking the event loop."""
        items = [item async for item in self.astream(question, deadline=deadline, sources=sources)]
        return cast(Result, items[-1])

    def stream(
        self, question: str, *, deadline: float | None = None, sources: Collection[str] | None = None
    ) -> Iterator[Step | Result]:
        """`run`, giving each Step as it ends, and last the Result."""
        for item in self._start(question, deadline, sources):
            if isinstance(item, Work):
                item.do()
            else:
                yield item

    async def astream(
        self, question: str, *, deadline: float | None = None, sources: Collection[str] | None = None
    ) -> AsyncIterator[Step | Result]:
        """`stream`, without blocking the event loop."""
        for item in self._start(question, deadline, sources):
            if isinstance(item, Work):
                await item.ado()
            else:
                yield item

    def _start(
        self, question: str, deadline: float | None, sources: Collection[str] | None
    ) -> Iterator[Work | Step | Result]:
        if not isinstance(question, str):
            raise InputError(f"The question must be text, not {question!r:.60}.")
        if not question.strip():
            raise InputError("The question is empty. Ask something.")
        if isinstance(sources, Iterator):
            sources = tuple(sources)  # Every retrieval of the run reads them.
        loop = Loop(self.model, self.knowledge, self._tools, self.max_steps, Deadline(deadline), sources)
        knows = self.knowledge is not None
        plan = self.planner(Run(question, self.instructions, self._specs + (SEARCH,) * knows, knows))
        if not isinstance(plan, Generator):
            raise InputError("A planner must be a generator function, which yields its requests.")
        return loop.carry_out(plan)


def _planner(planner: Planner | str) -> Planner:
    found = _PLANNERS.get(planner) if isinstance(planner, str) else planner
    if not callable(found):
        raise InputError(f"Unknown planner {planner!r}. Use {', '.join(_PLANNERS)} or a generator function.")
    return found


def _by_name(functions: Iterable[Callable[..., Any]]) -> dict[str, Tool[..., Any]]:
    if not isinstance(functions, Iterable):
        raise InputError("tools must be a list of functions, even if there is only one.")
    tools: dict[str, Tool[..., Any]] = {}
    for function in functions:
        tool = function if isinstance(function, Tool) else Tool(function)
        if (name := tool.spec.name) in tools or name == SEARCH.name:
            raise InputError(f"The tool name {name!r} is taken. Give another with tool(function, name=...).")
        tools[name] = tool
    return tools

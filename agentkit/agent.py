"""The agent: its settings, and the sync and async ways to run it."""

from collections.abc import AsyncGenerator, Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import aclosing
from typing import Any, cast

from agentkit.errors import InputError
from agentkit.knowledge.evidence import Knowledge
from agentkit.loop import Loop
from agentkit.models.names import resolve
from agentkit.models.protocol import Delta, Model
from agentkit.planners import Planner, Run, auto, direct, react
from agentkit.planners.routing import Router
from agentkit.result import Result, Step
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.flow import Flow
from agentkit.runtime.work import Work
from agentkit.tools import Tool
from agentkit.tools.search import SEARCH

__all__ = ["Agent", "Delta", "Result", "Step"]

_PLANNERS: dict[str, Planner] = {"auto": auto, "direct": direct, "react": react}


class Agent:
    """Answers questions from knowledge, a model and tools. It holds no run state, so threads can share it.

    Args:
        model: A name such as "local" or "openai:NAME", a `Model`, or a list of them to try in turn.
            With none, the agent answers from its knowledge alone, or says that it cannot.
        knowledge: A `KnowledgeBase`.
        tools: Functions that the model may call.
        planner: "auto" (the default with a model), "direct", "react" or a generator function.
        instructions: Added to the model's system prompt.
        max_steps: The most model requests in one run.
        context_tokens: The most tokens in one request, if that is to be less than the model's window.
        exact: Sources whose text is never shortened.
    """

    def __init__(
        self,
        model: Model | str | Sequence[Model | str] | None = None,
        knowledge: Knowledge | None = None,
        tools: Iterable[Callable[..., Any]] = (),
        planner: Planner | str | None = None,
        instructions: str | None = None,
        *,
        max_steps: int = 15,
        context_tokens: int | None = None,
        exact: str | Iterable[str] = (),
    ) -> None:
        if knowledge is not None and not callable(getattr(knowledge, "retrieve", None)):
            raise InputError(f"knowledge must be a KnowledgeBase, not {knowledge!r:.60}. Open one first.")
        if not isinstance(instructions, str | None):
            raise InputError(f"instructions must be text, not {instructions!r:.60}.")
        if not isinstance(max_steps, int) or max_steps < 1:
            raise InputError(f"max_steps must be a whole number, 1 or more, not {max_steps!r}.")
        if context_tokens is not None and (not isinstance(context_tokens, int) or context_tokens < 1):
            raise InputError(f"context_tokens must be a whole number, 1 or more, not {context_tokens!r}.")
        self.model = None if model is None else resolve(model)
        self.knowledge = knowledge
        self.planner = _planner(planner or (direct if model is None else auto))
        self.instructions = instructions
        self.max_steps = max_steps
        self.context_tokens = context_tokens
        self.exact = _labels(exact)
        self._tools = _by_name(tools)
        self._specs = tuple(tool.spec for tool in self._tools.values())

    def run(
        self, question: str, *, deadline: float | None = None, sources: Collection[str] | None = None
    ) -> Result:
        """Answer within `deadline` seconds, seeing only the named `sources` if any are named."""
        for item in self._start(question, deadline, sources, False):
            if isinstance(item, Work):
                item.do()
        return cast(Result, item)

    async def arun(
        self, question: str, *, deadline: float | None = None, sources: Collection[str] | None = None
    ) -> Result:
        """`run`, without blocking the event loop."""
        for item in self._start(question, deadline, sources, False):
            if isinstance(item, Work):
                await item.ado()
        return cast(Result, item)

    def stream(
        self,
        question: str,
        *,
        deadline: float | None = None,
        sources: Collection[str] | None = None,
        deltas: bool = False,
    ) -> Generator[Delta | Step | Result, None, None]:
        """`run`, giving each Step as it ends, and last the Result. With `deltas`, the model's words too."""
        for item in self._start(question, deadline, sources, deltas):
            if isinstance(item, Flow):
                yield from item.pieces(Delta)
            elif isinstance(item, Work):
                item.do()
            else:
                yield item

    async def astream(
        self,
        question: str,
        *,
        deadline: float | None = None,
        sources: Collection[str] | None = None,
        deltas: bool = False,
    ) -> AsyncGenerator[Delta | Step | Result, None]:
        """`stream`, without blocking the event loop."""
        for item in self._start(question, deadline, sources, deltas):
            if isinstance(item, Flow):
                async with aclosing(item.apieces(Delta)) as pieces:
                    async for piece in pieces:
                        yield piece
            elif isinstance(item, Work):
                await item.ado()
            else:
                yield item

    def _start(
        self, question: str, deadline: float | None, sources: Collection[str] | None, deltas: bool
    ) -> Iterator[Work | Delta | Step | Result]:
        if not isinstance(question, str):
            raise InputError(f"The question must be text, not {question!r:.60}.")
        if not question.strip():
            raise InputError("The question is empty. Ask something.")
        if isinstance(sources, Iterator):
            sources = tuple(sources)  # Every retrieval of the run reads them.
        end, knows = Deadline(deadline), self.knowledge is not None
        run = Run(question, self.instructions, self._specs + (SEARCH,) * knows, knows, self.exact)
        if not isinstance(plan := self.planner(run), Generator):
            raise InputError("A planner must be a generator function, which yields its requests.")
        router = Router(run, self.model, self.context_tokens)
        loop = Loop(
            run, router, self.model, self.knowledge, self._tools, self.max_steps, end, sources, deltas
        )
        return loop.carry_out(plan)


def _labels(exact: str | Iterable[str]) -> frozenset[str]:
    labels = list(exact) if isinstance(exact, Iterable) and not isinstance(exact, str) else [exact]
    if not all(isinstance(label, str) for label in labels):
        raise InputError(f"exact must be a list of source labels, not {exact!r:.60}.")
    return frozenset(labels)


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

"""The agent: its settings, and the sync and async ways to run it."""

import weakref
from collections.abc import AsyncGenerator, Generator, Iterable, Mapping, Sequence
from contextlib import aclosing, closing
from typing import TYPE_CHECKING, Any, Unpack, cast

from agentkit.errors import InputError
from agentkit.knowledge.evidence import Knowledge
from agentkit.loop.attempts import Delegate
from agentkit.loop.starting import RunOptions, start
from agentkit.models.names import resolve
from agentkit.models.protocol import Delta, Model
from agentkit.planners import Planner, auto, direct, parallel, react
from agentkit.result import Result, Step
from agentkit.runtime.flow import Flow
from agentkit.runtime.work import Work
from agentkit.tools import Tool, collect
from agentkit.tools.search import FIND_TOOLS, SEARCH

if TYPE_CHECKING:
    from agentkit.loop.offering import Catalogue
    from agentkit.models.budget import Budget
    from agentkit.paused import Paused

__all__ = ["Agent", "Delta", "Result", "Step"]

_PLANNERS: dict[str, Planner] = {"auto": auto, "direct": direct, "react": react, "parallel": parallel}


class Agent:
    """Answers questions from knowledge, a model and tools. It holds no run state, so threads can share it.

    Args:
        model: A name such as "local" or "openai:NAME", a `Model`, or a list of them to try in turn.
            With none, the agent answers from its knowledge alone, or says that it cannot.
        knowledge: A `KnowledgeBase`, any object with `retrieve`, or a list of those.
        tools: Functions that the model may call.
        planner: "auto" (the default with a model), "direct", "react", "parallel" or a generator function.
        instructions: Added to the model's system prompt.
        max_steps: The most model requests in one run.
        max_parallel: The most calls of one reply that run at once. With 1 they run in order.
        max_tools: With more tools than this, the model is shown a shortlist, and can look for others.
        context_tokens: The most tokens in one request, if that is to be less than the model's window.
        exact: Sources whose text is never shortened.
        budget: A `Budget` of tokens or money, or a list of them.
        grounded: With knowledge, an answer whose names or years the model was never shown is unknown.
    """

    def __init__(
        self,
        model: Model | str | Sequence[Model | str] | None = None,
        knowledge: Any = None,
        tools: Iterable[Any] = (),
        planner: Planner | str | None = None,
        instructions: str | None = None,
        *,
        max_steps: int = 15,
        max_parallel: int = 32,
        max_tools: int = 40,
        context_tokens: int | None = None,
        exact: str | Iterable[str] = (),
        budget: "Budget | Sequence[Budget] | None" = None,
        grounded: bool = True,
    ) -> None:
        if not isinstance(instructions, str | None):
            raise InputError(f"instructions must be text, not {instructions!r:.60}.")
        self.max_steps = _count("max_steps", max_steps)
        self.max_parallel = _count("max_parallel", max_parallel)
        self.context_tokens = None if context_tokens is None else _count("context_tokens", context_tokens)
        self.model = None if model is None else resolve(model)
        self.knowledge = None if knowledge is None else _knowledge(knowledge)
        self.planner = _planner(planner or (direct if model is None else auto))
        self.instructions = instructions
        self.exact = _labels(exact)
        self.grounded = grounded
        self.tools: Mapping[str, Tool[..., Any]] = _by_name(tools)
        self.specs = tuple(tool.spec for tool in self.tools.values())
        self.budgets: tuple[Budget, ...] = ()
        if budget is not None:
            from agentkit.loop.spending import checked

            self.budgets = checked(self, budget)
        self.catalogue: Catalogue | None = None
        if len(self.specs) > _count("max_tools", max_tools):
            from agentkit.loop import offering

            if FIND_TOOLS in self.tools:
                raise _taken(FIND_TOOLS)
            self.catalogue = offering.Catalogue(self.specs, max_tools)

    def run(self, question: "str | Paused", **options: Unpack[RunOptions]) -> Result:
        """Answer a question, or go on with a paused run. `RunOptions` describes the keywords."""
        with closing(start(self, question, options, deltas=False)) as items:
            for item in items:
                if isinstance(item, Work):
                    item.do()
        return cast(Result, item)

    async def arun(self, question: "str | Paused", **options: Unpack[RunOptions]) -> Result:
        """`run`, without blocking the event loop."""
        with closing(start(self, question, options, deltas=False)) as items:
            for item in items:
                if isinstance(item, Work):
                    await item.ado()
        return cast(Result, item)

    def stream(
        self, question: "str | Paused", *, deltas: bool = False, **options: Unpack[RunOptions]
    ) -> Generator[Delta | Step | Result, None, None]:
        """`run`, giving each Step as it ends, and last the Result. With `deltas`, the model's words too."""
        with closing(start(self, question, options, deltas=deltas)) as items:
            for item in items:
                if isinstance(item, Flow):
                    yield from item.pieces(Delta)
                elif isinstance(item, Work):
                    item.do()
                else:
                    yield item

    def astream(
        self, question: "str | Paused", *, deltas: bool = False, **options: Unpack[RunOptions]
    ) -> AsyncGenerator[Delta | Step | Result, None]:
        """`stream`, without blocking the event loop."""
        items = start(self, question, options, deltas=deltas)
        stream = _astream(items)
        # After a `break`, asyncio would close it only later, and a paused run would stay locked until then.
        weakref.finalize(stream, items.close).atexit = False
        return stream

    def as_tool(
        self, name: str, description: str, *, timeout: float | None = None, approval: bool = False
    ) -> Tool[[str], str]:
        """Give a tool with which another agent asks this one.

        It runs under that run's deadline, sources and context. Its tokens count there, and its calls that
        need approval pause that run.
        """
        return Tool(Delegate(self), name, description=description, timeout=timeout, approval=approval)


async def _astream(
    items: Generator[Work | Step | Delta | Result, None, None],
) -> AsyncGenerator[Delta | Step | Result, None]:
    with closing(items):
        for item in items:
            if isinstance(item, Flow):
                async with aclosing(item.apieces(Delta)) as pieces:
                    async for piece in pieces:
                        yield piece
            elif isinstance(item, Work):
                await item.ado()
            else:
                yield item


def _count(name: str, value: int) -> int:
    if not isinstance(value, int) or value < 1:
        raise InputError(f"{name} must be a whole number, 1 or more, not {value!r}.")
    return value


def _knowledge(given: object) -> Knowledge:
    from agentkit.knowledge.combining import as_knowledge

    return cast(Knowledge, as_knowledge(given))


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


def _by_name(given: Iterable[Any]) -> dict[str, Tool[..., Any]]:
    if isinstance(given, list | tuple) and any(isinstance(each, Agent) for each in given):
        raise InputError("An agent needs a name to be a tool. Give agent.as_tool(name, description).")
    tools: dict[str, Tool[..., Any]] = {}
    for tool in collect(given):
        if (name := tool.spec.name) in tools or name == SEARCH.name:
            raise _taken(name)
        if tool.cache is not None and isinstance(tool.function, Delegate):
            raise InputError(f"{name} cannot have a ttl: an agent's answer rests on more than its question.")
        if _hides_an_agent(tool):
            raise InputError(
                f"{name} wraps another agent's tool, which would then run outside the caller's sources, "
                "deadline and approvals. Give that tool as it is, or change its options with tool(it, ...)."
            )
        tools[name] = tool
    return tools


def _hides_an_agent(tool: Tool[..., Any]) -> bool:
    from agentkit.tools.signature import layers

    return any(isinstance(inner, Delegate) and inner is not tool.function for inner in layers(tool.function))


def _taken(name: str) -> InputError:
    return InputError(f"The tool name {name!r} is taken. Give another with tool(function, name=...).")

"""Keeping each request to a model inside its window and the agent's budget."""

import math
from collections.abc import Sequence

from agentkit.errors import ContextError
from agentkit.knowledge.evidence import Evidence
from agentkit.knowledge.rendering import estimate_tokens
from agentkit.models.protocol import Message, ToolSpec
from agentkit.planners.protocol import AskModel, Run

WHOLE = "whole"
_REPLY = 4096  # Tokens of a window that are left for the reply, or an eighth if that is less.
_FRAME = 8  # Tokens that a chat template puts around a message.
_TOOL_RULES = 100  # Tokens in which a template explains how to call tools.


class Router:
    """Fits one run's requests, and remembers the last, so that a prompt cache can serve the next."""

    def __init__(self, run: Run, model: object, budget: int | None) -> None:
        self._run, self._budget = run, budget or math.inf
        self._specs: dict[int, tuple[ToolSpec, str]] = {}
        self._exact_ids: set[str] = set()
        self.exact: set[str] = set()  # Texts that may not be shortened.
        self.use(model)

    def use(self, model: object) -> None:
        """Fit the requests from now on to this model."""
        self._model = model
        # A window that a property works out may need a download, so `fit` reads it, under the deadline.
        self._window = 0.0 if hasattr(type(model), "window") else self._read_window()
        self._learned = math.inf  # What the model's refusals suggest.
        self._sizes: dict[str, int] = {}
        self._last: tuple[tuple[Message, ...], Sequence[Message], list[str]] = ((), (), [])

    def note(self, evidence: Evidence) -> None:
        """Learn which lines and passages come from exact sources."""
        for id, cited in evidence.citations().items() if self._run.exact else ():
            if isinstance(cited, list):
                if any(source in self._run.exact for fact in cited for source in fact.sources):
                    self._exact_ids.add(id)
            elif cited.source in self._run.exact:
                self.exact |= {cited.text, " ".join(cited.text.split())}

    def plainly_fits(self, request: AskModel) -> bool:
        """Say so with no tokenizer, since no token is shorter than a byte."""
        if (limit := self._limit) in (0, math.inf):
            return bool(limit)
        texts = [*map(_written, request.messages), *map(self._spec, request.tools), str(request.output or "")]
        size = len("".join(texts).encode(errors="replace"))
        return size + _FRAME * len(texts) + _TOOL_RULES * bool(request.tools) <= limit

    def fit(self, request: AskModel) -> tuple[AskModel, str]:
        """Give the request to send and the route taken, or raise ContextError."""
        self._window = self._window or self._read_window()
        if self.plainly_fits(request):
            return request, WHOLE
        messages, tools = tuple(request.messages), self._tools_size(request)
        room = int(self._limit) - tools
        if sum(map(self.size, messages)) <= room:
            return request, WHOLE
        given, sent, route = self._last
        sent = (*sent, *messages[len(given) :])
        if messages[: len(given)] != given or sum(map(self.size, sent)) > room:
            from agentkit.planners.shortening import Shortener

            shortener = Shortener(self._run.question, self.exact, self._exact_ids, self.count, self.size)
            sent, route = shortener.shorten(messages, room, more_to_come=bool(request.tools))
        if (size := sum(map(self.size, sent)) + tools) > (most := min(self._budget, self._window)):
            bound = "context_tokens is" if most == self._budget else "the model's window holds"
            raise ContextError(
                f"The instructions, the question, the tools and the latest calls need {size:,} tokens and "
                f"cannot be shortened, but {bound} {most:,}. Raise that, or give less of them.",
                int(most),
            )
        self._last = messages, sent, route
        return AskModel(sent, request.tools, request.output), "+".join(route) or WHOLE

    def refit(self, request: AskModel, refused: AskModel, error: ContextError) -> tuple[AskModel, str]:
        """Give a smaller request than one that the model refused, or raise its error."""
        size = sum(map(self.size, refused.messages))
        whole = size + self._tools_size(request)
        # Half at first. If that was not enough either, the window is far off.
        guess = whole // (2 if self._learned == math.inf else 4)
        self._learned = error.window * 7 / 8 if error.window and error.window < whole else guess
        smaller, route = self.fit(request)
        if sum(map(self.size, smaller.messages)) >= size:
            raise error
        return smaller, f"{route}+retried"

    def measure(self, request: AskModel) -> int:
        """Give the tokens that a whole request takes."""
        return sum(map(self.size, request.messages)) + self._tools_size(request)

    def count(self, text: str) -> int:
        """Give a text's tokens, by the model's own count if it has one."""
        if text not in self._sizes:
            self._sizes[text] = (getattr(self._model, "count_tokens", None) or estimate_tokens)(text)
        return self._sizes[text]

    def size(self, message: Message) -> int:
        """Give the tokens that a message takes."""
        return self.count(_written(message)) + _FRAME

    @property
    def _limit(self) -> float:
        return min(self._budget, self._learned, self._window - min(self._window / 8, _REPLY))

    def _read_window(self) -> float:
        return getattr(self._model, "window", None) or math.inf

    def _tools_size(self, request: AskModel) -> int:
        schemas = [*map(self._spec, request.tools), *([str(request.output)] if request.output else [])]
        return sum(map(self.count, schemas)) + _TOOL_RULES * bool(request.tools)

    def _spec(self, tool: ToolSpec) -> str:
        if id(tool) not in self._specs:  # The entry holds the tool, so that its id is not used again.
            self._specs[id(tool)] = tool, f"{tool.name} {tool.description} {tool.parameters}"
        return self._specs[id(tool)][1]


def _written(message: Message) -> str:
    if not (message.calls or message.reasoning):
        return message.text
    return message.text + "".join(
        [*(f"{c.id} {c.name} {c.arguments}" for c in message.calls), *map(str, message.reasoning)]
    )

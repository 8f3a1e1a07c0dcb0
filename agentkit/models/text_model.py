"""Tool calls for a model whose server takes none."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing, closing
from dataclasses import replace
from typing import Any

from agentkit.models import text_calls
from agentkit.models.names import resolve
from agentkit.models.protocol import Delta, Message, Model, Reply, ToolSpec
from agentkit.runtime.flow import Flow
from agentkit.runtime.work import NEVER, Work


class TextCalls:
    """Describes the tools in the prompt, and reads calls out of the reply's text.

    Args:
        model: A model, or its name. It is never sent tools or a tool's turn.
    """

    def __init__(self, model: Model | str) -> None:
        self.model = resolve(model)
        self.name = getattr(self.model, "name", "")
        self.count_tokens = getattr(self.model, "count_tokens", None)

    @property
    def window(self) -> int | None:
        """That of the model."""
        return getattr(self.model, "window", None)

    def complete(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec] = (), *, deadline: float | None = None
    ) -> Reply:
        """Give the next turn."""
        turn = _Turn(self.model, messages, tools, deadline, streams=False)
        turn.work.do()
        return turn.end()[1]

    async def acomplete(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec] = (), *, deadline: float | None = None
    ) -> Reply:
        """`complete`, without blocking the event loop."""
        turn = _Turn(self.model, messages, tools, deadline, streams=False)
        await turn.work.ado()
        return turn.end()[1]

    def stream(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec] = (), *, deadline: float | None = None
    ) -> Iterator[Delta | Reply]:
        """`complete`, giving the words as they are written, but never a call's text."""
        turn = _Turn(self.model, messages, tools, deadline, streams=hasattr(self.model, "stream"))
        if isinstance(turn.work, Flow):
            with closing(turn.work.pieces(Delta)) as pieces:
                for piece in pieces:
                    yield from turn.feed(piece)
        else:
            turn.work.do()
        deltas, reply = turn.end()
        yield from deltas
        yield reply

    async def astream(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec] = (), *, deadline: float | None = None
    ) -> AsyncIterator[Delta | Reply]:
        """`stream`, without blocking the event loop."""
        turn = _Turn(self.model, messages, tools, deadline, streams=hasattr(self.model, "stream"))
        if isinstance(turn.work, Flow):
            async with aclosing(turn.work.apieces(Delta)) as pieces:
                async for piece in pieces:
                    for delta in turn.feed(piece):
                        yield delta
        else:
            await turn.work.ado()
        deltas, reply = turn.end()
        for delta in deltas:
            yield delta
        yield reply

    def __repr__(self) -> str:
        return f"TextCalls({self.model!r})"


class _Turn:
    """One request, and the reading of its reply."""

    def __init__(
        self,
        model: Model,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        deadline: Any,
        *,
        streams: bool,
    ) -> None:
        kind, method = (Flow, "stream") if streams else (Work, "complete")
        self.work = kind.of(
            model, method, NEVER, text_calls.write_chat(messages, tools), (), deadline=deadline
        )
        self._syntax = text_calls.PLAIN if text_calls.in_use(messages, tools) else None
        self._live, self._number = text_calls.Reader(self._syntax), len(messages)

    def feed(self, piece: Delta) -> list[Delta]:
        return [piece] if piece.reasoning else self._live.feed(piece.text)

    def end(self) -> tuple[list[Delta], Reply]:
        reply: Reply = self.work.result()
        whole = text_calls.Reader(self._syntax)  # The model may have found its first words to be a thought.
        deltas = [*whole.feed(reply.text), *whole.end()]
        read = replace(reply, text=whole.text, calls=whole.calls(self._number), reasoning=())
        return self._live.end() if isinstance(self.work, Flow) else deltas, read

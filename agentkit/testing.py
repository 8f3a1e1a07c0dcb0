"""Testing agents with no real model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from agentkit.errors import ModelError
from agentkit.models.protocol import Earlier, Message, Reply, ToolCall, ToolSpec

__all__ = ["ScriptedModel", "ToolCall"]


class ScriptedModel:
    """Gives the replies of a script in turn, from the start in every run.

    An entry is an answer's text, a `ToolCall`, a list of calls to make together, or a whole `Reply`.
    The place in the script is read off the conversation, so concurrent runs can share one model.
    """

    def __init__(self, script: Iterable[str | ToolCall | Sequence[ToolCall] | Reply]) -> None:
        self._replies = [_reply(entry, turn) for turn, entry in enumerate(script)]
        self._after = {id(r.calls): turn + 1 for turn, r in reversed([*enumerate(self._replies)])}

    def complete(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec] = (), *, deadline: float | None = None
    ) -> Reply:
        """Give the reply that follows those in `messages`."""
        messages = [message for message in messages if type(message) is not Earlier]
        turn = sum(message.role == "assistant" for message in messages)
        last = next((message.calls for message in reversed(messages) if message.calls), None)
        # Turns that were summarised are no longer there to count.
        turn = max(turn, self._after.get(id(last), 0))
        if turn >= len(self._replies):
            raise ModelError(f"The script has no reply number {turn + 1}. End it with an answer's text.")
        return self._replies[turn]

    async def acomplete(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec] = (), *, deadline: float | None = None
    ) -> Reply:
        """The same, for async runs."""
        return self.complete(messages, tools)


def _reply(entry: str | ToolCall | Sequence[ToolCall] | Reply, turn: int) -> Reply:
    if isinstance(entry, str):
        return Reply(entry)
    if isinstance(entry, Reply):
        return entry
    calls = [entry] if isinstance(entry, ToolCall) else entry
    return Reply(calls=tuple(replace(c, id=c.id or f"call_{turn}_{n}") for n, c in enumerate(calls)))

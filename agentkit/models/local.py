"""A transformers chat model on this machine. Torch stays in a worker process."""

from collections.abc import Sequence
from concurrent.futures import Future
from importlib.util import find_spec
from typing import Any

from agentkit.errors import DeadlineError, InputError, MissingExtraError, ModelError
from agentkit.models import text_calls
from agentkit.models.protocol import Message, Reply, ToolSpec, Usage
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.worker import Worker

DEFAULT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"  # Its smaller siblings cannot be trusted to pick a tool.


class LocalModel:
    """A chat model whose tool calls are valid by construction. It loads at its first request.

    Args:
        name: A Hugging Face id, or a folder.
        max_tokens: The longest reply.
    """

    def __init__(self, name: str = DEFAULT, *, max_tokens: int = 256) -> None:
        if not all(map(find_spec, ["torch", "transformers", "llguidance"])):
            raise MissingExtraError("A local model", "local")
        if not isinstance(max_tokens, int) or max_tokens < 1:
            raise InputError(f"max_tokens must be a whole number, 1 or more, not {max_tokens!r}.")
        self.name = name
        self._max_tokens = max_tokens
        self._worker = Worker("agentkit.models.generation", "generate", ModelError)

    def complete(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec] = (), *, deadline: float | None = None
    ) -> Reply:
        """Give the next turn. After `deadline` seconds, stop generating and raise DeadlineError."""
        end = Deadline(deadline)
        future = self._submit(messages, tools)
        try:
            return _read(future.result(end.timeout), messages, tools)
        except TimeoutError:
            raise DeadlineError("The deadline passed.") from None
        finally:
            future.cancel()

    async def acomplete(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec] = (), *, deadline: float | None = None
    ) -> Reply:
        """The same, without blocking. Cancelling it stops the generation."""
        import asyncio

        timeout = Deadline(deadline).timeout
        future = asyncio.wrap_future(self._submit(messages, tools))
        try:
            return _read(await asyncio.wait_for(future, timeout), messages, tools)
        except TimeoutError:
            raise DeadlineError("The deadline passed.") from None

    def close(self) -> None:
        """Free the model's memory. A later request loads it again."""
        self._worker.close()

    def _submit(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Future[Any]:
        chat, grammar = text_calls.write_chat(messages, tools), text_calls.write_grammar(messages, tools)
        return self._worker.submit(
            {"model": self.name, "chat": chat, "grammar": grammar, "max_tokens": self._max_tokens}
        )

    def __repr__(self) -> str:
        return f"LocalModel({self.name!r})"


def _read(generated: dict[str, Any], messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Reply:
    text, calls = text_calls.read(generated["text"], messages, tools)
    return Reply(text, calls, Usage(*generated["tokens"]), generated["truncated"])

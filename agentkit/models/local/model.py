"""The caller's side of a local model."""

import contextlib
import functools
import json
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from agentkit.errors import ContextError, DeadlineError, InputError, MissingExtraError, ModelError
from agentkit.models.local.files import model_file, read_window
from agentkit.models.protocol import Delta, Message, Reply, ToolCall, ToolSpec, Usage
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.worker import Worker

DEFAULT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"  # Its smaller siblings cannot be trusted to pick a tool.
_Event = Delta | Future[Any]


class LocalModel:
    """A chat model whose tool calls are valid by construction. It loads at its first request.

    Args:
        name: A Hugging Face id, or a folder.
        max_tokens: The longest reply, reasoning included.
        cache_bytes: The most memory in which earlier prompts are kept. 0 reads every prompt afresh.
        int8: Whether to round the weights to 8 bits, on a CPU that has instructions for them.
    """

    structured = True

    def __init__(
        self, name: str = DEFAULT, *, max_tokens: int = 1024, cache_bytes: int = 2**31, int8: bool = True
    ) -> None:
        if not all(map(find_spec, ["torch", "transformers", "llguidance"])):
            raise MissingExtraError("A local model", "local")
        for option, value, least in [("max_tokens", max_tokens, 1), ("cache_bytes", cache_bytes, 0)]:
            if not isinstance(value, int) or value < least:
                raise InputError(f"{option} must be a whole number, {least} or more, not {value!r}.")
        self.name = name
        self.max_tokens = max_tokens
        self._model = {"name": str(name), "cache_bytes": cache_bytes, "int8": bool(int8)}
        self._worker = Worker("agentkit.models.local.serving", "reply", ModelError)

    @functools.cached_property
    def window(self) -> int | None:
        """The most tokens that a prompt and its reply may hold. Asking does not load the weights."""
        return read_window(json.loads(Path(model_file(self.name, "config.json")).read_bytes()))

    def count_tokens(self, text: str) -> int:
        """Count with the model's own tokenizer."""
        return len(self._tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False))

    def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        *,
        deadline: float | None = None,
        output: dict[str, Any] | None = None,
    ) -> Reply:
        """Give the next turn. After `deadline` seconds, stop generating and raise DeadlineError."""
        items = self.stream(messages, tools, deadline=deadline, output=output)
        return [item for item in items if isinstance(item, Reply)][-1]

    async def acomplete(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        *,
        deadline: float | None = None,
        output: dict[str, Any] | None = None,
    ) -> Reply:
        """The same, without blocking. Cancelling it stops the generation."""
        items = self.astream(messages, tools, deadline=deadline, output=output)
        return [item async for item in items if isinstance(item, Reply)][-1]

    def stream(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        *,
        deadline: float | None = None,
        output: dict[str, Any] | None = None,
    ) -> Iterator[Delta | Reply]:
        """Give the text as it is written, and last the whole turn. Dropping it stops the generation."""
        end = Deadline(deadline)
        events: SimpleQueue[_Event] = SimpleQueue()
        future = self._submit(messages, tools, output, end, events.put)
        try:
            while isinstance(event := events.get(timeout=end.timeout), Delta):
                yield event
        except Empty:
            raise DeadlineError("The deadline passed.") from None
        finally:
            future.cancel()
        yield self._read(future.result())

    async def astream(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        *,
        deadline: float | None = None,
        output: dict[str, Any] | None = None,
    ) -> AsyncIterator[Delta | Reply]:
        """The same, without blocking."""
        import asyncio

        end = Deadline(deadline)
        events: asyncio.Queue[_Event] = asyncio.Queue()
        soon = asyncio.get_running_loop().call_soon_threadsafe
        future = self._submit(messages, tools, output, end, lambda event: soon(events.put_nowait, event))
        try:
            while isinstance(event := await asyncio.wait_for(events.get(), end.timeout), Delta):
                yield event
        except TimeoutError:
            raise DeadlineError("The deadline passed.") from None
        finally:
            future.cancel()
        yield self._read(future.result())

    def close(self) -> None:
        """Free the model's memory. A later request loads it again."""
        self._worker.close()

    def _submit(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        output: dict[str, Any] | None,
        end: Deadline,
        put: Callable[[_Event], object],
    ) -> Future[Any]:
        """Start a request. `put` gets its deltas, and then its future."""

        def tell(event: _Event) -> None:
            with contextlib.suppress(RuntimeError):  # The caller's event loop has closed.
                put(event)

        request = {
            "model": self._model,
            "messages": [asdict(message) for message in messages],
            "tools": [[tool.name, tool.description, tool.parameters] for tool in tools],
            "output": output,
            "max_tokens": self.max_tokens,
            # The worker keeps the deadline too, since a stream's reader may be busy when it passes.
            "until": None if end.timeout is None else time.time() + end.timeout,
        }
        future = self._worker.submit(request, lambda delta: tell(Delta(*delta)))
        future.add_done_callback(tell)
        return future

    def _read(self, result: dict[str, Any]) -> Reply:
        match result:
            case {"late": True}:
                raise DeadlineError("The deadline passed.")
            case {"too_long": length, "window": window}:
                raise ContextError(
                    f"The prompt has {length} tokens, but {self.name} reads at most {window}. "
                    "Shorten the question or the tools' output, or offer fewer tools.",
                    window,
                )
        calls = tuple(ToolCall(**call) for call in result["calls"])
        return Reply(result["text"], calls, Usage(*result["usage"]), result["truncated"])

    @functools.cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(model_file(self.name, "tokenizer.json"))
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    def __repr__(self) -> str:
        return f"LocalModel({self.name!r})"

"""Several models as one: when one fails, the next is asked."""

import logging
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from agentkit.errors import ContextError, DeadlineError, InputError, ModelError
from agentkit.models import reasoning
from agentkit.models.names import name_of
from agentkit.models.protocol import Delta, Message, Model, Reply, ToolSpec
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.work import Work

Schema = Mapping[str, Any]

_LOG = logging.getLogger(__name__)
_NEVER = Deadline()


class FallbackModel:
    """Asks each of `models` in turn, until one answers.

    Under a deadline, each but the last must begin its reply in half of the time left, so that a stalled
    server cannot use it all. A stream that has given a Delta stays with its model, and fails with it.
    """

    def __init__(self, models: Sequence[Model]) -> None:
        if not models or not all(callable(getattr(model, "complete", None)) for model in models):
            raise InputError("A fallback chain needs one model or more, each with a complete method.")
        self.models = tuple(models)
        self.structured = all(getattr(model, "structured", False) for model in models)

    @property
    def window(self) -> int | None:
        """The smallest that is known, since any of the models may get the request."""
        return min(filter(None, (getattr(model, "window", None) for model in self.models)), default=None)

    def complete(self, messages: Sequence[Message], tools: Sequence[ToolSpec] = (), **settings: Any) -> Reply:
        """Give the next turn. Takes `deadline` and `output`, as the models do."""
        *_, reply = _drive(self._relay("stream", False, messages, tools, **settings))
        return cast(Reply, reply)

    async def acomplete(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec] = (), **settings: Any
    ) -> Reply:
        """`complete`, without blocking the event loop."""
        items = _adrive(self._relay("astream", False, messages, tools, **settings))
        return cast(Reply, [item async for item in items][-1])

    def stream(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec] = (), **settings: Any
    ) -> Iterator[Delta | Reply]:
        """`complete`, giving the text as it is written, and last the Reply."""
        return _drive(self._relay("stream", True, messages, tools, **settings))

    def astream(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec] = (), **settings: Any
    ) -> AsyncIterator[Delta | Reply]:
        """`stream`, without blocking the event loop."""
        return _adrive(self._relay("astream", True, messages, tools, **settings))

    def _relay(
        self,
        method: str,
        show: bool,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        *,
        deadline: float | None = None,
        output: Schema | None = None,
    ) -> Iterator[Work | Delta | Reply]:
        end, shown = Deadline(deadline), False
        errors: list[Exception] = []
        for place, model in enumerate(self.models, start=1):
            last, author = place == len(self.models), f"choice {place}"
            limit = end if last or end.timeout is None else Deadline(end.left / 2)
            settings = {"deadline": end.timeout} | ({} if output is None else {"output": output})
            try:
                for item in _ask(model, method, limit, reasoning.own(messages, author), tools, **settings):
                    if isinstance(item, Reply):
                        yield replace(reasoning.signed(item, author), model=item.model or name_of(model))
                        return
                    if show or isinstance(item, Work):
                        shown = shown or isinstance(item, Delta)
                        yield item
            except (ModelError, DeadlineError) as error:
                if shown or not end.left:
                    raise
                late = isinstance(error, DeadlineError) and not limit.left
                errors.append(ModelError(f"{model!r} did not begin its reply in time.") if late else error)
                if not last:
                    _LOG.warning("Asking the next model, because: %s", errors[-1])
        said = "Every model failed. " + " ".join(f"({n}) {error}" for n, error in enumerate(errors, start=1))
        if overflows := [error.window for error in errors if isinstance(error, ContextError)]:
            raise ContextError(said, max(filter(None, overflows), default=None))  # A shorter request may do.
        raise (DeadlineError if isinstance(errors[-1], DeadlineError) else ModelError)(said)

    def __repr__(self) -> str:
        return f"FallbackModel({list(self.models)!r})"


def _ask(
    model: Any, method: str, limit: Deadline, *args: Any, **settings: Any
) -> Iterator[Work | Delta | Reply]:
    """Stream if the model can, to see it begin by `limit`. From then on it keeps the deadline itself."""
    if hasattr(model, method):
        items = getattr(model, method)(*args, **settings)
        step, astep = partial(next, items, None), partial(anext, items, None)
        while True:
            yield (work := Work(limit, step, astep))
            if not isinstance(item := work.result(), Delta):
                break
            yield item
            limit = _NEVER
    else:
        twin, settings = getattr(model, "acomplete", None), settings | {"deadline": limit.timeout}
        call = partial(model.complete, *args, **settings)
        yield (work := Work(limit, call, twin and partial(twin, *args, **settings)))
        if isinstance(item := work.result(), Reply) and item.text:
            yield Delta(item.text)
    if not isinstance(item, Reply):
        raise ModelError(f"{model!r} must end with a Reply, not {item!r:.60}.")
    yield item


def _drive(items: Iterator[Work | Delta | Reply]) -> Iterator[Delta | Reply]:
    for item in items:
        if isinstance(item, Work):
            item.do()
        else:
            yield item


async def _adrive(items: Iterator[Work | Delta | Reply]) -> AsyncIterator[Delta | Reply]:
    for item in items:
        if isinstance(item, Work):
            await item.ado()
        else:
            yield item

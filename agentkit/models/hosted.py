"""Models behind an HTTP API: a wire format, a provider and an endpoint, put together."""

import json
from collections.abc import AsyncGenerator, Callable, Generator, Iterator, Mapping, Sequence
from typing import Any, ClassVar, cast

from agentkit.errors import InputError
from agentkit.models import providers, reasoning
from agentkit.models.http import Endpoint
from agentkit.models.protocol import Delta, Message, Reply, ToolSpec
from agentkit.models.providers import Provider
from agentkit.models.wire import chat_completions, messages, responses
from agentkit.models.wire.request import Request
from agentkit.models.wire.schemas import closed
from agentkit.models.wire.thinking import CLOSE, ThinkTags
from agentkit.models.wire.turn import Turn
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.guards import Breaker, RateLimit

Schema = Mapping[str, Any]


class HostedModel:
    """What the three APIs' models share. Threads and event loops can share one.

    Args:
        name: The model's name on the server.
        base_url: By default the provider's `_BASE_URL` variable, or else its own address.
        api_key: By default the provider's `_API_KEY` variable, which never goes to a `base_url` given here.
        options: Further fields for each request. A field set to None is left out.
        max_tokens: The longest reply.
        window: The most tokens that a request may hold.
        retries: Further tries after a failure that may pass.
        timeout: The longest silence from the server, in seconds.
        breaker: A `Breaker` in place of the default one, or False for none.
        rate_limit: A `RateLimit` on requests, retries included.
        provider: Whose variables and quirks apply, if not those of the API's maker.
    """

    structured = True
    _maker: ClassVar[Provider]
    _path: ClassVar[str]
    _headers: ClassVar[Mapping[str, str]] = {}
    _write: ClassVar[Callable[[Request], dict[str, Any]]]
    _turn: ClassVar[type[Turn]]

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        options: Mapping[str, Any] | None = None,
        max_tokens: int | None = None,
        window: int | None = None,
        retries: int = 2,
        timeout: float = 600.0,
        breaker: Breaker | bool = True,
        rate_limit: RateLimit | None = None,
        provider: Provider | None = None,
    ) -> None:
        home = provider or self._maker
        if base_url is None:
            base_url, key = home.settings()
            api_key = api_key or key
        if home.is_at(base_url) and not (api_key or "").strip():
            raise InputError(
                f"{name} needs a key: set {home.variables}_API_KEY, or {home.variables}_BASE_URL for another "
                "server. With base_url=, give api_key= too."
            )
        for setting, count in (("max_tokens", max_tokens), ("window", window)):
            if count is not None and not (isinstance(count, int) and count > 0):
                raise InputError(f"{setting} must be a whole number above 0, not {count!r}.")
        self.name, self.window = name, window
        self._options, self._max_tokens = dict(options or {}), max_tokens
        self._provider = provider or self._provider_at(base_url)
        path = self._path
        if str(base_url).partition("?")[0].rstrip("/").endswith("/v1"):
            path = path.removeprefix("v1/")
        self._endpoint = Endpoint(
            name,
            base_url,
            path,
            api_key=api_key,
            headers=self._headers,
            retries=retries,
            timeout=timeout,
            breaker=breaker,
            rate_limit=rate_limit,
        )
        self._author = f"{name} at {self._endpoint.place}"
        self._begins_thinking = False

    def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        *,
        deadline: float | None = None,
        output: Schema | None = None,
    ) -> Reply:
        """Give the next turn, as JSON that fits `output` if there is one, within `deadline` seconds."""
        *_, reply = self._endpoint.stream(*self._prepare(messages, tools, deadline, output, stream=False))
        return cast(Reply, reply)

    async def acomplete(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        *,
        deadline: float | None = None,
        output: Schema | None = None,
    ) -> Reply:
        """`complete`, without blocking the event loop."""
        items = self._endpoint.astream(*self._prepare(messages, tools, deadline, output, stream=False))
        return cast(Reply, [item async for item in items][-1])

    def stream(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        *,
        deadline: float | None = None,
        output: Schema | None = None,
    ) -> Generator[Delta | Reply]:
        """`complete`, giving the text as it is written, and last the Reply."""
        return self._endpoint.stream(*self._prepare(messages, tools, deadline, output, stream=True))

    def astream(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        *,
        deadline: float | None = None,
        output: Schema | None = None,
    ) -> AsyncGenerator[Delta | Reply]:
        """`stream`, without blocking the event loop."""
        return self._endpoint.astream(*self._prepare(messages, tools, deadline, output, stream=True))

    def close(self) -> None:
        """Close the pooled connections."""
        self._endpoint.close()

    def _provider_at(self, base_url: str) -> Provider:
        return self._maker if self._maker.is_at(base_url) else providers.IMITATION

    def _prepare(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        deadline: float | None,
        output: Schema | None,
        stream: bool,
    ) -> tuple[dict[str, Any], "_Reading", Deadline]:
        limit, told = Deadline(deadline), reasoning.own(messages, self._author)
        enforced = output
        if output is not None and self._provider.schemas != "any":
            enforced = closed(output) if self._provider.schemas == "closed" else None
            if enforced is None or self._provider.partial:
                told = _asking_for(output, told)
        request = Request(self.name, told, tools, enforced, self._max_tokens, stream, self._provider)
        body = type(self)._write(request)
        for name, value in self._options.items():  # An option may share an object with the output's format.
            both = isinstance(value, Mapping) and isinstance(body.get(name), dict)
            body[name] = {**body[name], **value} if both else value
        # A reply may quote a tag that the request holds.
        tags = ThinkTags(inside=self._begins_thinking, lone_close=not any(CLOSE in m.text for m in messages))
        return {name: value for name, value in body.items() if value is not None}, _Reading(self, tags), limit

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, at {self._endpoint.place})"


def _asking_for(output: Schema, messages: list[Message]) -> list[Message]:
    """Put a schema in the system prompt, where it is the same at every step and so stays cached."""
    wish = f"Give your final answer as JSON alone, fitting this schema: {json.dumps(output)}"
    if messages and messages[0].role == "system":
        return [Message("system", f"{messages[0].text}\n\n{wish}"), *messages[1:]]
    return [Message("system", wish), *messages]


class _Reading:
    """A turn, and what its model takes from it at the end."""

    def __init__(self, model: HostedModel, tags: ThinkTags) -> None:
        limit = model._max_tokens if model._provider.partial else None
        self._model, self._tags, self._turn = model, tags, model._turn(tags, limit)
        self.feed = self._turn.feed

    def end(self) -> Iterator[Delta | Reply]:
        for item in self._turn.end():
            if isinstance(item, Reply):
                self._model._begins_thinking = self._tags.closed_alone
                item = reasoning.signed(item, self._model._author)
            yield item


class OpenAIModel(HostedModel):
    """A model behind Chat Completions: OpenAI's, or any compatible server's. See `HostedModel`."""

    _maker, _path = providers.OPENAI, "chat/completions"
    _write, _turn = chat_completions.write, chat_completions.ChatTurn

    def _provider_at(self, base_url: str) -> Provider:
        known = (providers.OPENAI, providers.DEEPSEEK, providers.GEMINI)
        return next((provider for provider in known if provider.is_at(base_url)), providers.COMPATIBLE)


class OpenAIResponsesModel(HostedModel):
    """A model behind OpenAI's Responses API. See `HostedModel`."""

    _maker, _path = providers.OPENAI, "responses"
    _write, _turn = responses.write, responses.ResponsesTurn


class AnthropicModel(HostedModel):
    """A model behind Anthropic's Messages API. See `HostedModel`."""

    _maker, _path = providers.ANTHROPIC, "v1/messages"
    _headers: ClassVar[Mapping[str, str]] = {"anthropic-version": "2026-10-21"}
    _write, _turn = messages.write, messages.MessagesTurn

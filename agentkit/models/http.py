"""Posting JSON to a model server, from sync or async code, over pooled connections."""

import asyncio
import functools
import json
import math
import os
import socket
import threading
import time
from collections.abc import AsyncGenerator, Generator, Iterable, Mapping
from contextlib import aclosing, suppress
from typing import Any, TypeVar

import httpx2

from agentkit.models.exchange import Exchange, Reader, Target
from agentkit.models.failures import failure
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.guards import Breaker, RateLimit

T = TypeVar("T")

_LIMITS = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)  # As in OpenAI's own client.
_ssl_context = functools.cache(httpx2.create_ssl_context)  # Reading the certificates takes tens of ms.


class Endpoint:
    """One URL that takes JSON. Threads and event loops can share it.

    Failures raise ModelError, which names `name` and the URL and never the key. Redirects are not followed.

    Args:
        name: What errors call the thing behind the URL.
        base_url: As the user gave it. Its password and query count as secrets.
        path: Added to the base URL, as in "embeddings".
        api_key: Sent as a bearer token.
        retries: Further tries after a failure that may pass.
        timeout: The longest silence from the server, in seconds.
        breaker: True for one of its own, False for none.
        rate_limit: Counts each try.
    """

    def __init__(
        self,
        name: str,
        base_url: str,
        path: str,
        *,
        api_key: str | None = None,
        headers: Mapping[str, str] | None = None,
        retries: int = 2,
        timeout: float = 600.0,
        breaker: Breaker | bool = True,
        rate_limit: RateLimit | None = None,
    ) -> None:
        self._target = Target(
            name, base_url, path, api_key, headers or {}, retries, timeout, breaker, rate_limit
        )
        self.place = str(self._target.url)
        self._clients: dict[int, httpx2.Client] = {}  # By process: a fork must not share sockets.
        self._aclients: dict[asyncio.AbstractEventLoop, tuple[httpx2.AsyncClient, object]] = {}
        self._client()  # The first one loads libraries and certificates, which no deadline should pay for.

    def post(self, body: Mapping[str, Any], *, deadline: float | None = None) -> Any:
        """Give the JSON that answers `body`. Raises DeadlineError after `deadline` seconds."""
        (answer,) = self.stream(body, _Json(), Deadline(deadline))
        return answer

    async def apost(self, body: Mapping[str, Any], *, deadline: float | None = None) -> Any:
        """`post`, without blocking the event loop."""
        (answer,) = [item async for item in self.astream(body, _Json(), Deadline(deadline))]
        return answer

    def stream(self, body: Mapping[str, Any], reader: Reader[T], deadline: Deadline) -> Generator[T]:
        """Give what `reader` makes of the answer as it arrives. An answer that has begun is not retried."""
        exchange, client = Exchange(self._target, body, reader, deadline), self._client()
        while True:
            if wait := exchange.turn():
                time.sleep(wait)
            with exchange:
                response = client.send(exchange.request(), stream=True)
                alarm = threading.Timer(min(deadline.left, threading.TIMEOUT_MAX), _hang_up, [response])
                try:
                    if deadline.timeout is not None:
                        alarm.daemon = True
                        alarm.start()
                    exchange.begin(response)
                    for chunk in response.iter_bytes():
                        yield from exchange.feed(chunk)
                finally:
                    alarm.cancel()
                    response.close()
                yield from exchange.end()
                return
            time.sleep(exchange.wait)

    async def astream(
        self, body: Mapping[str, Any], reader: Reader[T], deadline: Deadline
    ) -> AsyncGenerator[T]:
        """`stream`, without blocking the event loop."""
        exchange, client = Exchange(self._target, body, reader, deadline), await self._aclient()
        while True:
            if wait := exchange.turn():
                await asyncio.sleep(wait)
            with exchange:
                response = await client.send(exchange.request(), stream=True)
                watch = _Watch(response, exchange)
                try:
                    exchange.begin(response)
                    async with aclosing(response.aiter_bytes()) as chunks:
                        async for chunk in chunks:
                            for item in exchange.feed(chunk):
                                yield item
                            exchange.listening_since = time.perf_counter()
                finally:
                    watch.alarm.cancel()
                    await response.aclose()
                for item in exchange.end():
                    yield item
                return
            await asyncio.sleep(exchange.wait)

    def close(self) -> None:
        """Close the pooled connections. Those of an event loop close when it ends."""
        if client := self._clients.pop(os.getpid(), None):
            client.close()

    def _client(self) -> httpx2.Client:
        return self._clients.get(os.getpid()) or self._clients.setdefault(
            os.getpid(), httpx2.Client(verify=_ssl_context(), limits=_LIMITS)
        )

    async def _aclient(self) -> httpx2.AsyncClient:
        """Connections belong to the loop that opened them, so each loop gets its own pool."""
        if (loop := asyncio.get_running_loop()) not in self._aclients:
            for ended in filter(lambda other: other.is_closed(), list(self._aclients)):
                self._aclients.pop(ended, None)
            client = httpx2.AsyncClient(verify=_ssl_context(), limits=_LIMITS)
            self._aclients[loop] = client, (keeper := _close_with_the_loop(client))
            await anext(keeper)
        return self._aclients[loop][0]


async def _close_with_the_loop(client: httpx2.AsyncClient) -> AsyncGenerator[None]:
    """An event loop has no exit hook, but it does close the async generators that it started."""
    try:
        yield
    finally:
        await client.aclose()


def _hang_up(response: httpx2.Response) -> None:
    """Wake a read at the deadline. Its own timeout was set when the request began, so it would be late."""
    if not response.is_closed:
        with suppress(OSError):
            response.extensions["network_stream"].get_extra_info("socket").shutdown(socket.SHUT_RDWR)


class _Watch:
    """One timer for a whole async body, in place of one for each read, which costs a quarter of the CPU."""

    def __init__(self, response: httpx2.Response, exchange: Exchange[Any]) -> None:
        response.request.extensions["timeout"]["read"] = None
        exchange.listening_since = time.perf_counter()
        self._look(response, exchange)

    def _look(self, response: httpx2.Response, exchange: Exchange[Any]) -> None:
        if not (seconds := exchange.patience()):
            _hang_up(response)
        self.alarm = asyncio.get_running_loop().call_later(
            seconds or math.inf, self._look, response, exchange
        )


class _Json:
    def __init__(self) -> None:
        self._body = bytearray()

    def feed(self, chunk: bytes) -> Iterable[Any]:
        self._body += chunk
        return ()

    def end(self) -> Iterable[Any]:
        try:
            answer = json.loads(self._body)
        except (ValueError, RecursionError):
            raise failure("sent no JSON", self._body) from None
        if isinstance(answer, dict) and answer.get("error"):
            raise failure("reported an error", self._body)
        return [answer]

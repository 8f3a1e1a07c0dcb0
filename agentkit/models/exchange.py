"""Every decision about one HTTP request: limits, retries and the wording of errors. It does no I/O."""

import json
import math
from collections.abc import Iterable, Mapping
from time import perf_counter
from typing import Any, Generic, Protocol, TypeVar

import httpx2

from agentkit.errors import ContextError, DeadlineError, InputError, ModelError
from agentkit.models.failures import failure, is_passing, wait_before_retry
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.guards import Breaker, RateLimit, checked, is_outage

T = TypeVar("T", covariant=True)

_CONNECT_SECONDS = 5.0  # As in OpenAI's own client.
_LONGEST_WAIT = 120.0  # Likewise: a server that asks for more is not waited for.
_MAX_BYTES = 128 << 20  # Three times a stream of 128,000 tokens, one event each.
_MAX_REFUSAL_BYTES = 64 << 10  # Enough to parse any API's error.
_ERROR_LENGTH = 600  # Enough for any API's message, and not for a proxy's whole web page.
_SHORTEST_SECRET = 8  # Shorter values in a URL's query are settings, such as "v=1".


class Reader(Protocol[T]):
    """Turns the body of a successful response into items. Both methods may raise ModelError."""

    def feed(self, chunk: bytes) -> Iterable[T]:
        """Give the items that these next bytes complete."""

    def end(self) -> Iterable[T]:
        """Give the items that remain."""


class _DiscreetURL(httpx2.URL):
    """httpx2 logs each request's URL, where the user and the query may hold a key."""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.netloc.decode()}{self.path}"


class Target:
    """An endpoint's settings, checked."""

    def __init__(
        self,
        name: str,
        base_url: str,
        path: str,
        api_key: str | None,
        headers: Mapping[str, str],
        retries: int,
        timeout: float,
        breaker: Breaker | bool,
        rate_limit: RateLimit | None,
    ) -> None:
        try:
            url = httpx2.URL(base_url)
        except (httpx2.InvalidURL, TypeError):
            url = httpx2.URL()
        if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 1 << 16:
            raise InputError(f"The base URL of {name} must look like http://localhost:8080/v1.")
        key = (api_key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError("The API key holds a line break or a character outside ASCII. Copy it again.")
        if not (isinstance(retries, int) and retries >= 0):
            raise InputError(f"retries must be a whole number, 0 or more, not {retries!r}.")
        if not (isinstance(timeout, int | float) and 0 < timeout < 1e9):
            raise InputError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
        self.name, self.retries, self.timeout = name, retries, timeout
        self.breaker, self.rate_limit = checked(breaker, rate_limit)
        self.url = _DiscreetURL(url.copy_with(path=f"{url.path.rstrip('/')}/{path}"))
        self.headers = {"Content-Type": "application/json", "User-Agent": "agentkit", **headers}
        if key:
            self.headers["Authorization"] = f"Bearer {key}"
        queried = (value for value in url.params.values() if len(value) >= _SHORTEST_SECRET)
        self._secrets = [secret for secret in (key, url.password, *queried) if secret]

    def describe(self, problem: str) -> str:
        """Say where a problem arose. Servers quote the key that they refuse, so it is hidden."""
        for secret in self._secrets:  # Before the cut, which could leave half of one.
            problem = problem.replace(secret, "[key]")
        return f"{self.name} at {self.url} {problem[:_ERROR_LENGTH]}"


class Exchange(Generic[T]):
    """One request and its retries.

    Each try waits for its `turn` and runs in a `with` block. The block swallows a failure that deserves
    another try, after `wait` seconds, and raises any other in its final words.
    """

    def __init__(
        self, target: Target, body: Mapping[str, Any], reader: Reader[T], deadline: Deadline
    ) -> None:
        try:
            self._content = json.dumps(body, separators=(",", ":"), allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise InputError(f"The request to {target.name} cannot be written as JSON: {error}.") from None
        self._target, self._reader, self._deadline = target, reader, deadline
        self._tries = 0
        self.wait = 0.0

    def turn(self) -> float:
        """Give the seconds that the rate limit holds the next try back, or raise if it cannot be made."""
        breaker, limit = self._target.breaker, self._target.rate_limit
        if breaker and not self._tries and (refusal := breaker.refusal()):
            raise ModelError(self._target.describe(f"was not asked: {refusal}"))
        if (wait := limit.reserve(self._deadline.left) if limit else 0.0) is None:
            raise DeadlineError(self._target.describe(f"has no turn before the deadline, at its {limit}."))
        return wait

    def __enter__(self) -> None:
        self._tries += 1
        self._status, self._size = 0, 0
        self._headers: Mapping[str, str] = {}
        self._refusal: bytearray | None = None
        self.listening_since = math.inf

    def request(self) -> httpx2.Request:
        """Give the request, with the time that is left for it."""
        self._deadline.check()
        left = min(self._deadline.left, self._target.timeout)
        timeout = httpx2.Timeout(left, connect=min(left, _CONNECT_SECONDS)).as_dict()
        url, headers = self._target.url, self._target.headers
        request = httpx2.Request(
            "POST", url, headers=headers, content=self._content, extensions={"timeout": timeout}
        )
        request.url = url  # The constructor made a plain copy.
        return request

    def begin(self, response: httpx2.Response) -> None:
        """Take the status and headers."""
        self._status, self._headers = response.status_code, response.headers
        self._refusal = None if response.is_success else bytearray()

    def patience(self) -> float:
        """Give the seconds until the deadline, or until the server may have been silent for too long."""
        silence = max(0.0, perf_counter() - self.listening_since)
        return max(0.0, min(self._deadline.left, self._target.timeout - silence))

    def feed(self, chunk: bytes) -> Iterable[T]:
        """Take the next bytes of the body."""
        self._deadline.check()
        self.listening_since = math.inf  # A slow caller is not a silent server.
        self._size += len(chunk)
        if self._refusal is not None:
            self._refusal += chunk
            return self.end() if self._size > _MAX_REFUSAL_BYTES else ()
        if self._size > _MAX_BYTES:
            raise ModelError(f"sent more than {_MAX_BYTES >> 20} MiB.")
        return self._reader.feed(chunk)

    def end(self) -> Iterable[T]:
        """Take the end of the body."""
        self._deadline.check()  # Hanging up at the deadline can look like an end.
        if self._refusal is not None:
            raise failure(f"answered {self._status}", self._refusal, self._status)
        return self._reader.end()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, httpx2.HTTPError | ModelError | DeadlineError):
            self._tell_breaker(None)
            return False
        if not self._deadline.left:
            final: Exception = DeadlineError(self._target.describe("had not finished by the deadline."))
        elif isinstance(error, ContextError):
            final = ContextError(self._target.describe(str(error)), error.window)
        else:
            problem, passing = self._diagnose(error)
            if passing and self._tries <= self._target.retries:
                self.wait = wait_before_retry(self._tries, self._headers)
                if self.wait < min(self._deadline.left, _LONGEST_WAIT):
                    return True
                problem += f" There is no time to wait {self.wait:.1f} s and try again."
            elif self._tries > 1:
                problem += f" It was tried {self._tries} times."
            final = ModelError(self._target.describe(problem))
        self._tell_breaker(error)
        error.args, error.__context__ = (), None  # Error trackers read even a suppressed context.
        raise final from None

    def _tell_breaker(self, error: Exception | None) -> None:
        """A refused request shows that the server is up. A caller's deadline shows nothing."""
        if (breaker := self._target.breaker) is None:
            return
        name, status = self._target.name, self._status
        if is_outage(status) and not isinstance(error, ContextError):
            breaker.failed(name, f"status {status}")
        elif self._deadline.left and isinstance(error, httpx2.HTTPError):
            breaker.failed(name, type(error).__name__)
        elif self._deadline.left and error and not self.patience():
            breaker.failed(name, "silence")
        elif status:
            breaker.succeeded(name)

    def _diagnose(self, error: Exception) -> tuple[str, bool]:
        """Give the problem in words, and whether it may pass."""
        passing = self._refusal is not None and is_passing(self._status, self._headers)
        if isinstance(error, httpx2.ReadTimeout | httpx2.WriteTimeout) or not self.patience():
            return f"was silent for {self._target.timeout:g} s.", False
        if isinstance(error, ModelError):
            return str(error), passing
        if self._status:
            return f"answered {self._status}, but its reply was cut short: {error!r}.", passing
        return f"did not answer: {error!r}. Check that the server is running there.", True

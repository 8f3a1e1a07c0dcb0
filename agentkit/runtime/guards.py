"""What stands between callers and a remote service: a circuit breaker and a rate limit."""

import logging
import math
import threading
from collections import deque
from time import monotonic

from agentkit.errors import InputError
from agentkit.runtime import meters


class Breaker:
    """Stops calling a service that keeps failing, so that callers learn of it at once.

    After `failures` failed calls in a row it is open. It then lets one call through every `cooldown`
    seconds, and closes when one succeeds. Threads can share it.
    """

    def __init__(self, failures: int = 5, cooldown: float = 10.0) -> None:
        self.failures, self.cooldown = _count("failures", failures), seconds("cooldown", cooldown)
        self._lock = threading.Lock()
        self._failed, self._until, self._cause = 0, 0.0, ""

    @property
    def is_open(self) -> bool:
        """Whether calls are being refused, apart from one now and then."""
        return self._failed >= self.failures

    def refusal(self) -> str | None:
        """Ask to make a call. Gives the reason not to, if there is one."""
        if not self.is_open:
            return None
        with self._lock:
            if (left := self._until - monotonic()) <= 0:
                self._until = monotonic() + self.cooldown  # So a trial that never reports blocks nothing.
                return None
        return (
            f"its circuit breaker is open, after {self._failed} failures in a row (the last: {self._cause}). "
            f"It is tried again in {left:.1f} s."
        )

    def succeeded(self, name: str) -> None:
        """Note that the service called `name` answered."""
        if self._failed:
            with self._lock:
                was_open, self._failed = self.is_open, 0
            if was_open:
                meters.count("breaker", name, "closed")

    def failed(self, name: str, cause: str) -> None:
        """Note that it failed. Other callers are shown `cause`, so it must quote nothing of the request."""
        with self._lock:
            self._failed += 1
            self._until, self._cause = monotonic() + self.cooldown, cause
            opens = self._failed == self.failures
        if opens:
            meters.count("breaker", name, "open")
            logging.getLogger("agentkit").warning("The circuit breaker of %s opened: %s.", name, cause)

    def __repr__(self) -> str:
        return f"Breaker({self.failures}, cooldown={self.cooldown})"


class RateLimit:
    """At most `calls` start in any `per` seconds, in the order asked. Models and tools can share one."""

    def __init__(self, calls: int, per: float = 1.0) -> None:
        self.calls, self.per = _count("calls", calls), seconds("per", per)
        self._lock = threading.Lock()
        self._starts: deque[float] = deque(maxlen=calls)

    def reserve(self, within: float) -> float | None:
        """Take the next turn and give the seconds until it, or None if it is not `within` that many."""
        with self._lock:
            now = monotonic()
            wait = max(0.0, self._starts[0] + self.per - now) if len(self._starts) == self.calls else 0.0
            if wait >= within:
                return None
            self._starts.append(now + wait)
            return wait

    def __str__(self) -> str:
        return f"rate limit of {self.calls} in {self.per:g} s"

    def __repr__(self) -> str:
        return f"RateLimit({self.calls}, per={self.per})"


def checked(breaker: object, rate_limit: object) -> tuple[Breaker | None, RateLimit | None]:
    """Give the guards for a user's `breaker=` and `rate_limit=`."""
    if not isinstance(breaker, bool | Breaker):
        raise InputError(f"breaker must be True, False or a Breaker, not {breaker!r:.60}.")
    if not isinstance(rate_limit, RateLimit | None):
        raise InputError(f"rate_limit must be like RateLimit(100, per=60), not {rate_limit!r:.60}.")
    return Breaker() if breaker is True else breaker or None, rate_limit


def is_outage(status: int) -> bool:
    """Say whether an HTTP status is a failure of the service, and not of the request."""
    return status in (408, 429) or status >= 500


def seconds(name: str, value: float) -> float:
    """Check a length of time."""
    if isinstance(value, bool) or not (isinstance(value, int | float) and 0 < value < math.inf):
        raise InputError(f"{name} must be a number of seconds, more than 0, not {value!r:.60}.")
    return value


def _count(name: str, value: int) -> int:
    if not isinstance(value, int) or not 1 <= value < 1 << 31:
        raise InputError(f"{name} must be a whole number, 1 or more, not {value!r:.60}.")
    return value

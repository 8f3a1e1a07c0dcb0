"""One point in time that a request carries through every stage."""

import math
from numbers import Real
from time import perf_counter

from agentkit.errors import DeadlineError, InputError


class Deadline:
    """The moment `seconds` from now, or never when `seconds` is None."""

    __slots__ = ("_end",)

    def __init__(self, seconds: float | None = None) -> None:
        if seconds is not None and not (isinstance(seconds, Real) and seconds >= 0):
            raise InputError(f"deadline must be a number of seconds, 0 or more, not {seconds!r}.")
        self._end = math.inf if seconds is None else perf_counter() + seconds

    @property
    def left(self) -> float:
        """Seconds left: never negative, and infinite when there is no deadline."""
        return max(0.0, self._end - perf_counter())

    @property
    def timeout(self) -> float | None:
        """The time left, in the form that blocking calls take."""
        return None if self._end == math.inf else self.left

    def check(self) -> None:
        """Raise DeadlineError if the time is up."""
        if perf_counter() >= self._end:
            raise DeadlineError("The deadline passed.")

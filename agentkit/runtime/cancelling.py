"""A deadline that can also be brought forward to now, from any thread."""

import math
from typing import Protocol

from agentkit.runtime.deadline import Deadline

_POLL = 0.01  # Seconds. An event cannot wake a wait on something else, and a person will not notice this.


class Flag(Protocol):
    """Such as a `threading.Event` or an `asyncio.Event`."""

    def is_set(self) -> bool: ...


class Cancellable(Deadline):
    """Passes after `seconds`, or once `flag` is set."""

    __slots__ = ("flag",)

    def __init__(self, seconds: float | None, flag: Flag) -> None:
        super().__init__(seconds)
        self.flag = flag

    @property
    def left(self) -> float:
        return 0.0 if self.flag.is_set() else super().left

    def check(self) -> None:
        if self.flag.is_set():
            self._end = -math.inf
        super().check()


def patience(deadline: Deadline) -> float | None:
    """Give how long to wait before checking a deadline again, or None if it can never pass."""
    return min(deadline.left, _POLL) if type(deadline) is Cancellable else deadline.timeout


def after(seconds: float, like: Deadline) -> Deadline:
    """Give another deadline, which is cancelled together with `like`."""
    return Cancellable(seconds, like.flag) if type(like) is Cancellable else Deadline(seconds)

"""Requests with a deadline take turns at the processor, by priority, and do less when there are too many.

Python runs one thread at a time. Ten requests that share it all end late, while ten that take turns end one
after another, and those that cannot be reached in time are known at once.
"""

import math
import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from queue import SimpleQueue
from time import perf_counter
from typing import Literal, get_args

from agentkit.errors import DeadlineError
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.threads import take

Priority = Literal["high", "normal", "low"]
PRIORITIES: tuple[Priority, ...] = get_args(Priority)

_WAIT = 0.6  # The share of a deadline that may be spent waiting. A queue of that length is the capacity.
MOST_AWAY = 1000  # Requests that wait on something else, each on a thread.
_LONGEST = 10_000  # Requests in one queue, however distant their deadlines.
_STEPS = (0.8, 0.9, 0.95)  # The shares of capacity at which each level begins.
_SLACK = 0.15  # How far the load must fall below a level's beginning to leave it.
_HOLD = 0.25  # Seconds for which less work is done after the load has called for it.
_MEMORY = 0.95  # The weight of the past in what a request costs.


class Level(IntEnum):
    """How much a request may do."""

    WHOLE, LEAN, QUICK, SHED = range(4)


class Gate:
    """Who has the turn, and who waits for it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Start with nobody there, as a forked process must."""
        self.lock = threading.Lock()
        self.holder: Turn | None = None
        self.queues: dict[Priority, deque[Turn]] = {priority: deque() for priority in PRIORITIES}
        self.away: set[Turn] = set()  # Those that have begun, and have given up the turn.
        self.cost = 0.002  # Seconds for which a request has lately held the turn.
        self._levels: dict[tuple[Priority, int], tuple[Level, float]] = {}

    def level(self, priority: Priority, seconds: float) -> Level:
        """Say how much a request with so much time may do, by the work that it would have to wait for."""
        ahead = sum(len(self.queues[own]) for own in PRIORITIES[: PRIORITIES.index(priority) + 1])
        load = max(ahead * self.cost / (_WAIT * seconds + 1e-9), ahead / _LONGEST)
        level = Level(sum(load >= step for step in _STEPS))
        # Requests with much more time are not as pressed, so each order of magnitude has its own history.
        key, now = (priority, math.frexp(seconds)[1]), perf_counter()
        last, since = self._levels.get(key, (Level.WHOLE, 0.0))
        if level < last and load > _STEPS[last - 1] - _SLACK:
            level = last
        if level >= min(last, Level.QUICK) or now - since > _HOLD:
            self._levels[key] = level, now
            return level
        # Shedding ends as soon as there is room, so that the processor does not idle.
        self._levels[key] = (held := min(last, Level.QUICK)), since
        return held


GATE = Gate()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=GATE.reset)


class Turn:
    """One request's place at the gate."""

    __slots__ = ("_began", "_held", "_priority", "_wake")

    def __init__(self, priority: Priority) -> None:
        self._priority = priority
        self._held = self._began = 0.0

    def ask(self, wake: Callable[[], object]) -> None:
        """Have `wake` called, now or from another thread, when the turn is this request's."""
        with GATE.lock:
            if GATE.holder:
                self._wake, queue = wake, GATE.queues[self._priority]
                (queue.appendleft if self._held else queue.append)(self)  # What has begun goes on first.
                return
            GATE.holder, self._began = self, perf_counter()
        wake()

    def take(self, deadline: Deadline) -> None:
        """Wait for the turn, unless it is this request's already. Raises DeadlineError on time."""
        if GATE.holder is not self:
            granted: SimpleQueue[None] = SimpleQueue()
            self.ask(lambda: granted.put(None))
            try:
                take(granted, deadline)
            except DeadlineError:
                self.withdraw()
                raise

    def withdraw(self) -> bool:
        """Leave the queue, and say whether this request was still in it."""
        with GATE.lock, suppress(ValueError):
            GATE.queues[self._priority].remove(self)
            return True
        return False

    def give_up(self) -> None:
        """Pass the turn on, if it is this request's."""
        with GATE.lock:
            if GATE.holder is not self:
                return
            now = perf_counter()
            self._held += now - self._began
            GATE.away.add(self)
            GATE.holder = heir = next((queue.popleft() for queue in GATE.queues.values() if queue), None)
            if heir is None:
                return
            heir._began = now
        heir._wake()

    def end(self) -> None:
        """Leave the gate, and count what the request cost. One that was held up counts for little more."""
        if GATE.holder is not self:
            self.withdraw()
        self.give_up()
        GATE.away.discard(self)
        if self._held:
            GATE.cost += (1 - _MEMORY) * (min(self._held, 5 * GATE.cost) - GATE.cost)

"""One retrieval: what is asked, by when, and what it has had to leave out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from agentkit.knowledge.evidence import Tier
from agentkit.runtime.admission import Level, Turn
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.timers import Timings

T = TypeVar("T")


@dataclass(slots=True)
class Request:
    """`turn` is None when there is no deadline. A `degraded` result is never cached."""

    text: str
    k: int = 5
    tier: Tier = "full"
    scope: frozenset[str] | None = None
    deadline: Deadline = field(default_factory=Deadline)
    timings: Timings = field(default_factory=Timings)
    turn: Turn | None = None
    level: Level = Level.WHOLE
    degraded: bool = False

    def wait(self, stage: str, waiting: Callable[[Deadline], T]) -> T:
        """Wait for something that may hang, and let other requests have the processor meanwhile."""
        with self.timings.stage(stage):
            if self.turn:
                self.turn.give_up()
            result = waiting(self.deadline)
            if self.turn:
                self.turn.take(self.deadline)
            return result

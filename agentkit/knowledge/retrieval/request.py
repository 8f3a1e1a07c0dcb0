"""One retrieval: what is asked, by when, and how much it may do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from agentkit.knowledge.evidence import Tier
from agentkit.runtime.admission import GATE, MOST_AWAY, Level, Turn
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.timers import Timings

T = TypeVar("T")


@dataclass(slots=True)
class Request:
    """`turn` is None when there is no deadline."""

    text: str
    k: int = 5
    tier: Tier = "full"
    scope: frozenset[str] | None = None
    deadline: Deadline = field(default_factory=Deadline)
    timings: Timings = field(default_factory=Timings)
    turn: Turn | None = None
    level: Level = Level.WHOLE

    def wait(self, stage: str, waiting: Callable[[Deadline], T]) -> T:
        """Wait for something that may hang, and let other requests have the processor meanwhile."""
        with self.timings.stage(stage):
            if self.turn:
                if len(GATE.away) >= MOST_AWAY:
                    return waiting(Deadline(0))
                self.turn.give_up()
            result = waiting(self.deadline)
            if self.turn:
                self.turn.take(self.deadline)
            return result

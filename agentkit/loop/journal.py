"""What a run has asked and been given, kept so that a paused run can go on without doing it again."""

import threading
from collections import deque
from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from agentkit.errors import InputError
from agentkit.knowledge.evidence import Evidence
from agentkit.models.protocol import Reply, ToolCall, Usage
from agentkit.result import Step
from agentkit.tools.observation import Observation

if TYPE_CHECKING:
    from agentkit.paused import Paused

_NOTHING = Usage()


@dataclass(slots=True)
class Called:
    """What came of a tool call, before it joins the run. With no `seen`, it began and did not end.

    Attributes:
        shown: Evidence for the model to see, once it has the run's ids.
        found: Evidence that only joins the run's.
    """

    seen: Observation | None = None
    shown: Evidence | None = None
    found: tuple[Evidence, ...] = ()
    usage: Usage = _NOTHING


class Journal:
    """Holds results as they are, since few runs pause. A resumed run writes them to its `paused` as JSON.

    A place is a step's number, after the places of the calls that led to it: "3/0".
    """

    __slots__ = ("_lock", "_noted", "begin", "paused", "waiting")
    begin: "Callable[[], Paused]"

    def __init__(self, paused: "Paused | None") -> None:
        self.paused = paused
        self._noted: deque[tuple[str, Step, Any]] = deque()
        self._lock = threading.Lock()  # Agents that are tools of tools may be on threads of their own.
        self.waiting: list[ToolCall] = []

    def note(self, place: str, step: Step, result: Evidence | Reply | Called) -> None:
        """Keep a step's result."""
        self._noted.append((place, step, result))

    def flush(self) -> "Paused":
        """Write out what was noted."""
        with self._lock:
            paused = self.paused = self.paused or self.begin()
            while self._noted:
                place, step, result = self._noted.popleft()
                paused.journal[place] = {"request": _request(step), "result": _written(result)}
            paused.sync()
        return paused

    def recall(self, place: str, step: Step) -> Any:
        """Give the result that a step had before the pause, or None if it is new."""
        from agentkit.paused import digest

        if not self.paused or (entry := self.paused.journal.get(place)) is None:
            return None
        try:
            if digest(entry["request"]) == digest(_request(step)):
                return _read(step.kind, entry["result"])
        except (LookupError, TypeError, ValueError, AttributeError):
            raise InputError(f"Step {place} of the saved run is damaged. Start a new run.") from None
        raise InputError(
            f"Step {place} of the saved run is not what the planner now asks for. Either the run was edited, "
            "or the planner does not decide alike each time. Start a new run."
        )

    def ticket(self, place: str, call: ToolCall) -> ToolCall:
        """Give a call under an id that is the same after any resumption, and in no other run."""
        with self._lock:
            self.paused = self.paused or self.begin()
        return self.paused.ticket(place, call)


def _request(step: Step) -> list[Any]:
    request = step.request
    if isinstance(request, ToolCall):
        return [step.kind, request.name, request.arguments]
    return [step.kind, getattr(request, "question", "")]  # A prompt may change with the knowledge's schema.


def _written(result: Evidence | Reply | Called) -> dict[str, Any]:
    if not isinstance(result, Called):
        return result.to_dict() if isinstance(result, Evidence) else asdict(result)
    return {
        "seen": result.seen and asdict(result.seen),
        "shown": result.shown and result.shown.to_dict(),
        "found": [evidence.to_dict() for evidence in result.found],
        "usage": asdict(result.usage),
    }


def _read(kind: str, data: dict[str, Any]) -> Evidence | Reply | Called:
    data = deepcopy(data)  # The result is the caller's to change.
    if kind == "retrieve":
        return Evidence.from_dict(data)
    usage = Usage(**data["usage"])
    if kind == "model":
        calls = tuple(ToolCall(**call) for call in data["calls"])
        return Reply(data["text"], calls, usage, data["truncated"], tuple(data["reasoning"]), data["model"])
    seen, shown = data["seen"], data["shown"]
    found = tuple(map(Evidence.from_dict, data["found"]))
    return Called(seen and Observation(**seen), shown and Evidence.from_dict(shown), found, usage)

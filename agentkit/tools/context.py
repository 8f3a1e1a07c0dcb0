"""What a tool may know of the run that calls it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from agentkit.runtime.deadline import Deadline

if TYPE_CHECKING:
    from agentkit.knowledge.evidence import Evidence


@dataclass(slots=True)
class RunContext:
    """Given to a tool's parameter that is annotated with this class. The model neither sees nor sets it.

    Attributes:
        data: What the caller gave as `run(..., context=)`, such as the user or a connection.
        sources: The only sources that the run may see, or None for all.
        deadline: For this call: `deadline.timeout` is the seconds left, or None.
        knowledge: The agent's knowledge, if it has any.
        found: Evidence that the tool appends here joins the run's evidence.
    """

    question: str = ""
    data: Any = field(default=None, repr=False)  # It may hold credentials.
    sources: Collection[str] | None = None
    deadline: Deadline = field(default_factory=Deadline, repr=False)
    knowledge: Any = field(default=None, repr=False)
    call_id: str = ""
    found: "list[Evidence]" = field(default_factory=list)


class Watched(RunContext):
    """Notes whether a cached tool looked at what is in no key: the question, or knowledge that changes."""

    strayed = False

    def __getattribute__(self, name: str) -> Any:
        if name in ("question", "knowledge"):
            self.strayed = True
        return super().__getattribute__(name)

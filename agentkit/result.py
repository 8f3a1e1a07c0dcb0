"""What a run gives: a step for each thing that it did, then the result."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from agentkit.knowledge.evidence import Evidence
from agentkit.models.protocol import Reply, ToolCall, Usage
from agentkit.planners.protocol import AskModel, Retrieve, StopReason
from agentkit.runtime.timers import Timings
from agentkit.tools.observation import Observation


@dataclass(slots=True)
class Step:
    """A retrieval, a model request or a tool call. Its `result` is None if the deadline cut it.

    A model step's `request` is what was sent, and its `route` says how that was made to fit: "whole", or
    any of "folded", "summarised", "excerpted", "omitted" and "retried", joined by "+".
    """

    kind: Literal["retrieve", "model", "tool"]
    request: Retrieve | AskModel | ToolCall
    result: Evidence | Reply | Observation | None = None
    seconds: float = 0.0
    route: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Give the step as JSON data."""
        result = self.result
        return {
            "kind": self.kind,
            "request": _plain(self.request),
            "result": result.to_dict() if isinstance(result, Evidence) else result and _plain(result),
            "seconds": self.seconds,
            "route": self.route,
        }


@dataclass(slots=True)
class Result:
    """The end of a run. It prints as its answer.

    Attributes:
        answer: Always text. If the run did not finish, it says so and gives the best that it has.
        stop_reason: "answered", "unknown", "deadline", "step_limit" or "token_limit".
        evidence: What the first retrieval found, followed by the facts and passages of later ones.
        steps: The journal: each request with its result, in order.
        timings: Seconds by stage, nested under "run".
        usage: Tokens, over all model requests.
    """

    answer: str
    stop_reason: StopReason
    evidence: Evidence
    steps: list[Step] = field(repr=False)
    timings: Timings = field(repr=False)
    usage: Usage

    @property
    def output(self) -> str:
        """What the run produced, which is the answer's text."""
        return self.answer

    def to_dict(self) -> dict[str, Any]:
        """Give the result, with its journal, as JSON data."""
        return {
            "answer": self.answer,
            "output": self.output,
            "stop_reason": self.stop_reason,
            "evidence": self.evidence.to_dict(),
            "steps": [step.to_dict() for step in self.steps],
            "timings": dict(self.timings),
            "usage": asdict(self.usage),
        }

    def __str__(self) -> str:
        return self.answer


def _plain(record: Any) -> dict[str, Any]:
    """Give a dataclass as it would come back from JSON, with lists for tuples."""
    return asdict(
        record, dict_factory=lambda items: {k: list(v) if type(v) is tuple else v for k, v in items}
    )

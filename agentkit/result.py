"""What a run gives: a step for each thing that it did, then the result."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from agentkit.knowledge.evidence import Evidence
from agentkit.knowledge.records import Fact, Passage
from agentkit.knowledge.values import fact_to_json
from agentkit.models.protocol import Reply, ToolCall, Usage
from agentkit.planners.protocol import AskModel, Retrieve, StopReason
from agentkit.runtime.timers import Timings
from agentkit.tools.observation import Observation

if TYPE_CHECKING:
    from agentkit.paused import Paused


@dataclass(slots=True)
class Step:
    """A retrieval, a model request or a tool call. Its `result` is None if the deadline cut it.

    A model step's `request` is what was sent, and its `route` says how that was made to fit: "whole", or
    any of "folded", "summarised", "excerpted", "omitted" and "retried", joined by "+". A call to another
    agent has that agent's `steps`.
    """

    kind: Literal["retrieve", "model", "tool"]
    request: Retrieve | AskModel | ToolCall
    result: Evidence | Reply | Observation | None = None
    seconds: float = 0.0
    route: str = ""
    steps: "Sequence[Step]" = ()

    def to_dict(self) -> dict[str, Any]:
        """Give the step as JSON data."""
        result = self.result
        return {
            "kind": self.kind,
            "request": _plain(self.request),
            "result": result.to_dict() if isinstance(result, Evidence) else result and _plain(result),
            "seconds": self.seconds,
            "route": self.route,
            "steps": [step.to_dict() for step in self.steps],
        }


@dataclass(slots=True)
class Result:
    """The end of a run. It prints as its answer.

    Attributes:
        answer: Always text. If the run did not finish, it says so and gives the best that it has.
        stop_reason: "answered", "unknown", "approval", or the limit that ended the run.
        evidence: What the first retrieval found, followed by the facts and passages of later ones.
        steps: The journal: each request with its result, in order.
        timings: Seconds by stage, nested under "run".
        usage: Tokens, over all model requests.
        cost: Their cost at a budget's prices, or None if the run had no budget with prices.
        output: The answer. If a type was asked for, its value, or None if the run gave none.
        citations: What each id that the answer cites stands for, if it passed the check. If it cites
            none, the lines behind the graph's answers that it gives.
        unverified: The ids that failed it. The answer shows them with a "?".
        paused: The run and the calls that it waits on, if it stopped for approval.
        question: What was asked.
    """

    answer: str
    stop_reason: StopReason
    evidence: Evidence
    steps: list[Step] = field(repr=False)
    timings: Timings = field(repr=False)
    usage: Usage
    output: Any = field(default=None, repr=False)
    citations: dict[str, list[Fact] | Passage] = field(default_factory=dict, repr=False)
    unverified: list[str] = field(default_factory=list, repr=False)
    paused: "Paused | None" = field(default=None, repr=False)
    question: str = field(default="", repr=False)
    cost: float | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Give the result, with its journal, as JSON data."""
        output = self.output
        if not isinstance(output, str | None):
            import pydantic_core

            output = pydantic_core.to_jsonable_python(output, fallback=str)
        return {
            "answer": self.answer,
            "output": output,
            "stop_reason": self.stop_reason,
            "evidence": self.evidence.to_dict(),
            "steps": [step.to_dict() for step in self.steps],
            "timings": dict(self.timings),
            "usage": asdict(self.usage),
            "cost": self.cost,
            "citations": {
                id: list(map(fact_to_json, cited))
                if isinstance(cited, list)
                else cited._asdict() | {"headings": list(cited.headings)}
                for id, cited in self.citations.items()
            },
            "unverified": self.unverified,
            "waiting": list(map(_plain, self.paused.calls)) if self.paused else [],
        }

    def _repr_html_(self) -> str:
        from agentkit.report import fragment

        return fragment(self)

    def __str__(self) -> str:
        return self.answer


def _plain(record: Any) -> dict[str, Any]:
    """Give a dataclass as it would come back from JSON, with lists for tuples."""
    return asdict(
        record, dict_factory=lambda items: {k: list(v) if type(v) is tuple else v for k, v in items}
    )

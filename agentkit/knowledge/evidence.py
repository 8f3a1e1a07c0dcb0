"""What a retrieval returns."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self

from agentkit.knowledge import rendering
from agentkit.knowledge.records import Answer, Fact, Passage
from agentkit.knowledge.values import fact_from_json, fact_to_json, from_json, to_json
from agentkit.runtime.timers import Timings

if TYPE_CHECKING:
    import networkx

Tier = Literal["full", "subgraph", "schema"]
EVERYTHING = "*"  # A question with no words, whose summary is an outline of the whole schema.


@dataclass(slots=True, repr=False)
class Evidence:
    """What the knowledge says about one question.

    Attributes:
        tier: The highest tier that finished.
        answers: The whole result of the best reading of the question, best first.
        confident: Whether that reading explains the whole request and is far ahead of the others.
        facts: Ranked facts, from other likely readings too.
        passages: Ranked passages.
        summary: The types and relations that the question touches, when there is nothing better.
        truncated: Whether the best reading was cut at a hub, so that answers may be missing.
        unexplained: The words of the question that the best reading does not account for.
        ambiguous: The namesakes that the question does not tell apart.
        timings: Seconds by stage.
        question: What was asked.
        ids: The id of each fact's line, then of each passage, where several retrievals share the numbers.
        degraded: Whether time, load or a failing encoder made this less than was asked for.
    """

    tier: Tier = "full"
    answers: list[Answer] = field(default_factory=list)
    confident: bool = False
    facts: list[Fact] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    summary: str = ""
    truncated: bool = False
    unexplained: list[str] = field(default_factory=list)
    ambiguous: list[str] = field(default_factory=list)
    timings: Timings = field(default_factory=Timings, compare=False)
    question: str = field(default="", compare=False)
    ids: list[str] = field(default_factory=list, compare=False)
    degraded: bool = False

    def render(
        self,
        max_tokens: int = 1000,
        count_tokens: Callable[[str], int] | None = None,
        *,
        exact: Collection[str] = (),
    ) -> str:
        """Give the best of the evidence as prompt text, each line under an id that can be cited.

        Tokens are estimated on the high side, unless a model's own `count_tokens` is given. Passages that
        do not fit keep the sentences that bear on the question, but those from `exact` sources are given
        whole or not at all.
        """
        count = count_tokens or rendering.estimate_tokens
        held = self.question, self.facts, self.passages, self.summary, self.truncated
        exact = [exact] if isinstance(exact, str) else exact
        return rendering.render(*held, max_tokens, count, exact, self._ids())

    def citations(self) -> dict[str, list[Fact] | Passage]:
        """Map each id in the rendered text to what it stands for. Ids do not depend on the budget."""
        ids = iter(self._ids())
        lines: dict[str, list[Fact]] = {}
        for fact, id in zip(self.facts, ids, strict=False):
            lines.setdefault(id, []).append(fact)
        return {**lines, **dict(zip(ids, self.passages, strict=True))}

    def joined(self, later: "Evidence") -> Self:
        """Add a later search's facts and passages under new ids. Its answers are to another question."""
        ids, held = self._ids(), set(self._keys())
        facts = [fact for fact in dict.fromkeys(later.facts) if fact not in held]
        passages = [passage for passage in later.passages if passage[:3] not in held]
        new, old_end, new_end = rendering.number(facts, passages, ids), len(self.facts), len(facts)
        ids = ids[:old_end] + new[:new_end] + ids[old_end:] + new[new_end:]
        return replace(self, facts=self.facts + facts, passages=self.passages + passages, ids=ids)

    def numbered_as(self, whole: "Evidence") -> Self:
        """Give the same evidence under the ids that it has in `whole`, which it has joined."""
        ids = dict(zip(whole._keys(), whole._ids(), strict=True))
        return replace(self, ids=[ids[key] for key in self._keys()])

    def _keys(self) -> list[object]:
        return [*self.facts, *(passage[:3] for passage in self.passages)]  # A score depends on the question.

    def _ids(self) -> list[str]:
        is_whole = len(self.ids) == len(self.facts) + len(self.passages)  # Not if a user changed the lists.
        return self.ids if is_whole else rendering.number(self.facts, self.passages)

    def to_networkx(self) -> "networkx.MultiDiGraph":
        """Give a graph with an edge for each fact, those behind the answers included."""
        from agentkit.knowledge.formats import networkx_graph

        paths = [fact for answer in self.answers for fact in answer.facts]
        return networkx_graph.build([*self.facts, *paths])

    def to_dict(self) -> dict[str, Any]:
        """Give the evidence as JSON data."""
        return {
            "tier": self.tier,
            "answers": [
                a._asdict() | {"facts": list(map(fact_to_json, a.facts)), "value": to_json(a.value)}
                for a in self.answers
            ],
            "confident": self.confident,
            "facts": list(map(fact_to_json, self.facts)),
            "passages": [p._asdict() | {"headings": list(p.headings)} for p in self.passages],
            "summary": self.summary,
            "truncated": self.truncated,
            "unexplained": self.unexplained,
            "ambiguous": to_json(self.ambiguous),
            "timings": dict(self.timings),
            "question": self.question,
            "ids": self.ids,
            "degraded": self.degraded,
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Undo `to_dict`."""
        decoded = {
            "answers": [
                Answer(
                    **a | {"facts": tuple(map(fact_from_json, a["facts"])), "value": from_json(a["value"])}
                )
                for a in data["answers"]
            ],
            "facts": list(map(fact_from_json, data["facts"])),
            "passages": [Passage(**p | {"headings": tuple(p.get("headings", ()))}) for p in data["passages"]],
            "ambiguous": from_json(data["ambiguous"]),
            "timings": Timings(data["timings"]),
        }
        return cls(**{**data, **decoded})

    def _repr_html_(self) -> str:
        from agentkit.report import fragment

        return fragment(self)

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        return (
            f"Evidence(tier={self.tier!r}, confident={self.confident}, {len(self.answers)} answers, "
            f"{len(self.facts)} facts, {len(self.passages)} passages)"
        )


class Knowledge(Protocol):
    """A source of evidence. If it also has an `async def aretrieve`, async runs use that."""

    def retrieve(self, question: str, *, deadline: float | None, sources: Any) -> Evidence:
        """Give the best evidence that `deadline` seconds allow, from the named `sources` if any."""

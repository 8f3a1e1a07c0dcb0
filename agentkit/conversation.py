"""The turns of a conversation, which the caller keeps, since an agent holds no state."""

import re
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from agentkit import saving
from agentkit.knowledge.evidence import Evidence
from agentkit.knowledge.records import Literal
from agentkit.models.protocol import Earlier, Message, ToolCall
from agentkit.planners import citing, prompting
from agentkit.result import Result
from agentkit.tools.observation import Observation
from agentkit.tools.search import FIND_TOOLS, SEARCH

_KIND = "conversation"
_NAMES = 20  # More than a follow-up tries, so that it can tell when there were too many.


@dataclass(slots=True)
class Turn:
    """A question and its answer.

    Attributes:
        entities: The knowledge's names in the question, then those in the answer.
        calls: Each tool call that was made, with what the model was shown of it.
        sources: Those that its run could see, or None for all. A run that sees fewer is not shown the turn.
        run: The id of its run, if that was paused.
    """

    question: str
    answer: str
    entities: list[str] = field(default_factory=list)
    calls: list[tuple[ToolCall, str]] = field(default_factory=list)
    sources: list[str] | None = None
    run: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Give the turn as JSON data."""
        return asdict(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """Undo `to_dict`."""
        calls = [(ToolCall(**call), "" + text) for call, text in data["calls"]]  # A sum refuses all but text.
        names, sources = ["" + name for name in data["entities"]], data["sources"]
        sources = None if sources is None else ["" + label for label in sources]
        return cls("" + data["question"], "" + data["answer"], names, calls, sources, data["run"])


class Conversation:
    """Give it to each run as `conversation=`. A run sees its turns, and adds one when it ends."""

    def __init__(self, turns: Iterable[Turn] = ()) -> None:
        self.turns = list(turns)

    def within(self, sources: Collection[str] | None) -> list[Turn]:
        """Give the turns that can hold nothing from outside these sources."""
        if sources is None:
            return list(self.turns)
        scope = {sources} if isinstance(sources, str) else set(sources)
        return [turn for turn in self.turns if turn.sources is not None and scope.issuperset(turn.sources)]

    def add(
        self, question: str, result: Result, sources: list[str] | None = None, run: str | None = None
    ) -> None:
        """Add a run as a turn. Evidence is left out: the next run retrieves afresh, under ids of its own."""
        answer = citing.without(result.answer, [*result.citations, *result.unverified])
        answer = answer.partition(" Not settled, but ")[0]  # It quotes retrieved text, outside any fence.
        calls = [
            (
                step.request,
                prompting.without_ids(step.result.text) if step.result else prompting.prompt("interrupted"),
            )
            for step in result.steps
            if isinstance(step.request, ToolCall)
            and isinstance(step.result, Observation | None)
            and step.request.name not in (SEARCH.name, FIND_TOOLS)
        ]
        said = answer if result.stop_reason == "answered" else ""  # A guess is not what "it" means next.
        turn = Turn(question, answer, _entities(result.evidence, question, said), calls, sources, run)
        # A run that is resumed again is still one turn.
        at = next((at for at, old in enumerate(self.turns) if run and old.run == run), len(self.turns))
        self.turns[at : at + 1] = [turn]

    def messages(self) -> tuple[Message, ...]:
        """Give the turns as a model is shown them."""
        messages: list[Message] = []
        for turn in self.turns:
            messages.append(Earlier("user", turn.question))
            for call, text in turn.calls:
                id = (
                    f"c{len(messages):08}"  # Runs may reuse ids, and the strictest API wants nine characters.
                )
                messages.append(Earlier("assistant", "", (ToolCall(call.name, call.arguments, id),)))
                messages.append(Earlier("tool", prompting.as_data(text), call_id=id))
            messages.append(Earlier("assistant", turn.answer))
        return tuple(messages)

    def to_json(self) -> str:
        """Give the conversation as text."""
        return saving.dump(_KIND, {"turns": [turn.to_dict() for turn in self.turns]})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Undo `to_json`."""
        return saving.parse(_KIND, text, cls._build)

    def save(self, path: saving.StrPath) -> None:
        """Write the conversation to a file."""
        saving.write(path, self.to_json())

    @classmethod
    def load(cls, path: saving.StrPath) -> Self:
        """Undo `save`."""
        return saving.parse(_KIND, saving.read(path), cls._build, path)

    @classmethod
    def _build(cls, data: dict[str, Any]) -> Self:
        return cls(map(Turn.from_dict, data["turns"]))

    def __repr__(self) -> str:
        return f"Conversation({len(self.turns)} turns)"


def _entities(evidence: Evidence, question: str, answer: str) -> list[str]:
    paths = [fact for found in evidence.answers[:_NAMES] for fact in found.facts]
    ends = [end for fact in [*paths, *evidence.facts] for end in fact[:3:2]]
    names = [str(end) for end in ends if isinstance(end, str) and not isinstance(end, Literal)]
    known = list(dict.fromkeys([*names, *(passage.title for passage in evidence.passages if passage.title)]))
    # A settled reading says which names it used. Any other word that happens to be a name is not meant.
    asked = list(dict.fromkeys(names[: 2 * len(paths)])) if evidence.confident and paths else known
    return list(dict.fromkeys([*_named(asked, evidence.question or question), *_named(known, answer)]))[
        :_NAMES
    ]


def _named(names: list[str], text: str) -> list[str]:
    """Give the names that a text holds, in its order, but not one that is only part of a longer one."""
    text = text.casefold()
    held = {name.casefold(): name for name in reversed(names) if name.casefold() in text}
    either = "|".join(map(re.escape, sorted(held, key=len, reverse=True)))
    return [held[name] for name in re.findall(rf"(?<![a-z0-9])(?:{either})(?![a-z0-9])", text) if name]

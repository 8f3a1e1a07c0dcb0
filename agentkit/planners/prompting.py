"""The messages that planners send. Their wording is in `prompts/`."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from agentkit.knowledge.evidence import Evidence
from agentkit.models.protocol import Message, ToolCall
from agentkit.planners.answers import listed
from agentkit.planners.protocol import Run

_FENCE = re.compile(r"<(?=\s*/?\s*evidence)", re.IGNORECASE)


def opening(run: Run, evidence: Evidence) -> tuple[Message, ...]:
    """Give a run's first messages. What is the same for every question comes first, for prompt caches."""
    rules = [_prompt("role"), _prompt("knowledge") if run.has_knowledge else None, run.instructions]
    question = run.question
    if run.has_knowledge:
        question = _prompt("question").format(evidence=_fenced(evidence), question=question)
    return Message("system", "\n".join(filter(None, rules))), Message("user", question)


def search_result(evidence: Evidence, *, is_new: bool) -> str:
    """Answer a search. Showing the same evidence twice would cost tokens and invite a third search."""
    return _fenced(evidence) if is_new else _prompt("nothing_new")


def found_nothing_new(message: Message) -> bool:
    """Say whether a message is the result of a search that was in vain."""
    return message.role == "tool" and message.text == _prompt("nothing_new")


def cut_off(calls: Sequence[ToolCall]) -> list[Message]:
    """Answer calls that the token limit cut."""
    return [Message("tool", _prompt("cut_off"), call_id=call.id) for call in calls]


def _fenced(evidence: Evidence) -> str:
    """Mark evidence as data, in a way that its own text cannot undo."""
    text = evidence.render() or _prompt("nothing_found")
    # A small model cannot follow three hops through the facts by itself, and believes a wild guess.
    if evidence.answers and evidence.answers[0].confidence >= 0.5:
        text += "\n" + _prompt("reading").format(answers=" ".join(listed(evidence).split()))
    return _prompt("evidence").format(text=_FENCE.sub("&lt;", text))


@functools.cache
def _prompt(name: str) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.txt").read_text(encoding="utf-8").strip()

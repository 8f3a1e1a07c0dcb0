"""The messages that planners send. Their wording is in `prompts/`."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from agentkit.knowledge.evidence import Evidence
from agentkit.models.protocol import Message, ToolCall
from agentkit.planners.answers import listed
from agentkit.planners.protocol import Run

_FENCE = re.compile(r"<(?=\s*/?\s*(?:evidence|schema|earlier))", re.IGNORECASE)


def opening(run: Run, evidence: Evidence) -> tuple[Message, ...]:
    """Give a run's first messages. What is the same for every question comes first, for prompt caches."""
    rules = [prompt("role"), prompt("knowledge") if run.has_knowledge else None, run.instructions]
    if run.schema:
        rules.append(fenced("schema", run.schema))
    question = run.question
    if run.has_knowledge:
        question = prompt("question").format(evidence=_shown(run, evidence), question=question)
    return Message("system", "\n".join(filter(None, rules))), Message("user", question)


def search_result(run: Run, evidence: Evidence, *, is_new: bool) -> str:
    """Answer a search. Showing the same evidence twice would cost tokens and invite a third search."""
    return _shown(run, evidence) if is_new else prompt("nothing_new")


def found_nothing_new(message: Message) -> bool:
    """Say whether a message is the result of a search that was in vain."""
    return message.role == "tool" and message.text == prompt("nothing_new")


def cut_off(calls: Sequence[ToolCall]) -> list[Message]:
    """Answer calls that the token limit cut."""
    return [Message("tool", prompt("cut_off"), call_id=call.id) for call in calls]


def fenced(tag: str, text: str) -> str:
    """Mark text as data, in a way that it cannot undo."""
    return f"<{tag}>\n{_FENCE.sub('&lt;', text)}\n</{tag}>"


def _shown(run: Run, evidence: Evidence) -> str:
    text = evidence.render(exact=run.exact) or prompt("nothing_found")
    # A small model cannot follow three hops through the facts by itself, and believes a wild guess.
    if evidence.answers and evidence.answers[0].confidence >= 0.5:
        text += "\n" + prompt("reading").format(answers=" ".join(listed(evidence).split()))
    return fenced("evidence", text)


@functools.cache
def prompt(name: str) -> str:
    """Give the wording in a file of `prompts/`."""
    return (Path(__file__).parent / "prompts" / f"{name}.txt").read_text(encoding="utf-8").strip()

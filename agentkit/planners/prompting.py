"""The messages that planners send. Their wording is in `prompts/`."""

import functools
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agentkit.knowledge.evidence import Evidence
from agentkit.models.protocol import Message, Reply, ToolCall
from agentkit.planners.answers import LIKELY, listed
from agentkit.planners.protocol import Run

_FENCE = re.compile(r"<(?=\s*/?\s*(?:evidence|schema|earlier|result\b|tool_call))", re.IGNORECASE)
_HARMLESS = re.compile(
    r"[A-Za-z0-9.:+-]{0,24}"
)  # A number or one word, where a fence would only cost tokens.
_ID = re.compile(r"^\[p?\d+\] ", re.MULTILINE)


class _Fenced(str):
    """Text that was put together here from fenced parts, which no tool's output can pass for."""

    __slots__ = ()


def opening(run: Run, evidence: Evidence, method: str = "") -> tuple[Message, ...]:
    """Give a run's first messages. What is the same for every question comes first, for prompt caches."""
    rules = [prompt("role"), prompt("knowledge") if run.has_knowledge else None, method, run.instructions]
    if run.schema:
        rules.append(fenced("schema", run.schema))
    question = run.question
    if run.has_knowledge:
        question = prompt("question").format(evidence=_shown(run, evidence), question=question)
    return Message("system", "\n".join(filter(None, rules))), *run.history, Message("user", question)


def observed(reply: Reply, results: Sequence[Message], *, is_repeat: bool = False) -> list[Message]:
    """Give a reply and the results of its calls as they go back to the model, fenced as data."""
    messages = [reply.message(), *[Message("tool", as_data(m.text), call_id=m.call_id) for m in results]]
    if is_repeat and not found_nothing_new(messages[-1]):
        messages[-1].text += "\n" + prompt("repeat")
    return messages


def as_data(text: str) -> str:
    """Fence a tool's output."""
    return str(text) if type(text) is _Fenced or _HARMLESS.fullmatch(text) else fenced("result", text)


def with_evidence(run: Run, text: str, evidence: Evidence, *, is_new: bool) -> str:
    """Answer a call that gave evidence. Showing it twice would cost tokens and invite a third search."""
    shown = _shown(run, evidence) if is_new else prompt("nothing_new")
    return _Fenced(f"{as_data(text)}\n{shown}" if text else shown)


def renumbered(text: str, own: Evidence, kept: Evidence) -> str:
    """Give a tool's text with its evidence under the run's ids. The tool's own would cite other lines."""
    if not _ID.search(text):
        return text
    return kept.render().join(_ID.sub("", part) for part in text.split(own.render() or "\0"))


def without_ids(text: str) -> str:
    """Give a call's result as a later run may see it, where its evidence's ids would mean other lines."""
    return re.sub(r"</?(?:evidence|result)>\n?", "", _ID.sub("", text))


def asking_for(schema: dict[str, Any], messages: Sequence[Message]) -> Sequence[Message]:
    """Put a schema in the system prompt, for a model that cannot be held to one."""
    wish = prompt("output").format(schema=json.dumps(schema, ensure_ascii=False))
    if messages and messages[0].role == "system":
        return Message("system", f"{messages[0].text}\n{wish}"), *messages[1:]
    return Message("system", wish), *messages


def found_nothing_new(message: Message) -> bool:
    """Say whether a message is the result of a search that was in vain."""
    return message.role == "tool" and message.text == prompt("nothing_new")


def cut_off(calls: Sequence[ToolCall]) -> list[Message]:
    """Answer calls that the token limit cut."""
    return [Message("tool", _Fenced(prompt("cut_off")), call_id=call.id) for call in calls]


def fenced(tag: str, text: str) -> str:
    """Mark text as data, in a way that it cannot undo."""
    return f"<{tag}>\n{_FENCE.sub('&lt;', text)}\n</{tag}>"


def _shown(run: Run, evidence: Evidence) -> str:
    text = evidence.render(exact=run.exact) or prompt("nothing_found")
    # A small model cannot follow three hops through the facts by itself, and believes a wild guess.
    if evidence.answers and evidence.answers[0].confidence >= LIKELY:
        text += "\n" + prompt("reading").format(answers=" ".join(listed(evidence).split()))
    return fenced("evidence", text)


@functools.cache
def prompt(name: str) -> str:
    """Give the wording in a file of `prompts/`."""
    return (Path(__file__).parent / "prompts" / f"{name}.txt").read_text(encoding="utf-8").strip()

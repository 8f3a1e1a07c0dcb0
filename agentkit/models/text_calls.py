"""Tool calls as plain text, for models that know no other way. Nothing here needs torch."""

import itertools
import json
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentkit.models.protocol import Delta, Message, ToolCall, ToolSpec
from agentkit.models.signatures import signature

THINK, THOUGHT = "<think>", "</think>"
_PROMPT = tomllib.loads((Path(__file__).parent / "prompts" / "tools.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True, slots=True)
class Syntax:
    """Calls are `opening` NAME `middle` JSON, again after each `between`, and `closing`.

    With no `between` a turn holds one call. Words start with `answer`.
    """

    opening: str
    middle: str
    between: str
    closing: str
    answer: str = ""

    @property
    def trigger(self) -> str:
        """The start of `opening` that tells calls from words: its tag, if it has one."""
        tag = re.match(r"<[^>]+>|\[\w+\]", self.opening)
        return tag[0] if tag else self.opening

    def write(self, calls: Sequence[ToolCall]) -> str:
        """Give calls as a model would write them."""
        texts = (call.name + self.middle + json.dumps(call.arguments, ensure_ascii=False) for call in calls)
        return self.opening + self.between.join(texts) + self.closing


# The form in which SmolLM2 and many other small models were taught to call functions.
PLAIN = Syntax('<tool_call>[{"name": "', '", "arguments": ', '}, {"name": "', "}]</tool_call>", "Answer:")


def in_use(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> bool:
    """Earlier calls count even if their tools are no longer offered, since a model would copy them."""
    return bool(tools) or any(message.calls for message in messages)


def write_chat(
    messages: Sequence[Message], tools: Sequence[ToolSpec], output: dict[str, Any] | None = None
) -> list[Message]:
    """Give one system turn at most, then user and assistant turns that alternate, all of plain text."""
    turns: list[tuple[Any, str]] = [("system", m.text) for m in messages if m.role == "system"]
    if with_tools := in_use(messages, tools):
        turns.append(("system", _PROMPT["rules"]))
        turns += zip(itertools.cycle(["user", "assistant"]), _PROMPT["examples"])
        # Listed beside the question, as in the examples: a small model overlooks them further up.
        turns.append(("user", _PROMPT["tools"].format(tools="\n".join(map(signature, tools)) or "none")))
    if output is not None:
        turns.append(("user", _PROMPT["output"].format(schema=json.dumps(output, ensure_ascii=False))))
    for message in messages:
        if message.calls:
            turns.append(("assistant", PLAIN.write(message.calls)))
        elif message.role == "tool":
            turns.append(("user", _PROMPT["result"].format(text=message.text)))
        elif message.role == "assistant":
            turns.append(("assistant", f"{PLAIN.answer} {message.text}" if with_tools else message.text))
        elif message.role == "user":
            turns.append(("user", message.text))
    return [
        Message(role, "\n".join(text for _, text in group))
        for role, group in itertools.groupby(turns, key=lambda turn: turn[0])
    ]


class Reader:
    """Parts a reply into thought, words and calls while it is being written.

    `syntax` is None where tools play no part. `is_thinking` says that the prompt opened a thought.
    """

    def __init__(self, syntax: Syntax | None, *, has_tools: bool = True, is_thinking: bool = False) -> None:
        self._syntax = syntax
        self._trigger = syntax.trigger if syntax and has_tools else ""
        self._lead = THINK if is_thinking else ""
        self._thought = self.text = self._calls = ""

    def read(self, written: str, *, is_whole: bool = False) -> list[Delta]:
        """Take all that is written so far, and give what is new and certain in it."""

        def before(text: str, tag: str) -> str:
            """Give the text up to a tag, or up to what may yet become one."""
            if tag and tag in text:
                return text[: text.index(tag)]
            begun = (n for n in range(len(tag), 0, -1) if not is_whole and text.endswith(tag[:n]))
            return text[: len(text) - next(begun, 0)]

        thought, rest = "", (self._lead + written).lstrip()
        if rest.startswith(THINK):
            thought, rest = before(rest[len(THINK) :], THOUGHT).strip(), rest.partition(THOUGHT)[2].lstrip()
        mark = self._syntax.answer if self._syntax else ""
        if not is_whole and any(tag.startswith(rest) for tag in (THINK, mark)):
            text = ""
        elif mark and rest.startswith(mark):
            text = rest[len(mark) :].strip()
        else:
            text = before(rest, self._trigger).strip()
            self._calls = "".join(rest.partition(self._trigger)[1:]) if self._trigger else ""
        deltas = [Delta(thought[len(self._thought) :], reasoning=True), Delta(text[len(self.text) :])]
        self._thought, self.text = thought, text
        return [delta for delta in deltas if delta.text]

    def calls(self, turn: int) -> tuple[ToolCall, ...]:
        """Give the calls, with ids made from `turn`. One that is cut or broken keeps its arguments as text."""
        if not (self._syntax and self._calls):
            return ()
        calls: list[ToolCall] = []
        rest, lead = self._calls, self._syntax.opening
        while lead and (start := _loosely(lead).match(rest)):
            name, arguments, *_ = *_loosely(self._syntax.middle).split(rest[start.end() :], 1), ""
            try:
                end = json.JSONDecoder().raw_decode(arguments)[1]
            except (ValueError, RecursionError):
                end = len(arguments)
            calls.append(ToolCall.parse(name, arguments[:end], f"call_{turn}_{len(calls)}"))
            rest, lead = arguments[end:], self._syntax.between
        return tuple(calls) or (ToolCall("", self._calls, f"call_{turn}_0"),)


def _loosely(text: str) -> re.Pattern[str]:
    """Match with any spacing, since a model that no grammar holds chooses its own."""
    return re.compile(
        r"\s*".join(["", *map(re.escape, re.findall(r"\w+|\S", text)), ""]) if text.strip() else r"\s+"
    )

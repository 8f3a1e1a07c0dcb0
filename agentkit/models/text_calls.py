"""Tool calls as plain text, for models that know no other way. Nothing here needs torch."""

import itertools
import json
import re
import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from agentkit.models.protocol import Delta, Message, ToolCall, ToolSpec
from agentkit.models.wire.thinking import OPEN, ThinkTags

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
    messages: Sequence[Message],
    tools: Sequence[ToolSpec],
    output: dict[str, Any] | None = None,
    *,
    brief: bool = False,
) -> list[Message]:
    """Give one system turn at most, then user and assistant turns that alternate, all of plain text.

    Shown whole schemas, a small model writes good calls, but calls whatever is asked. A `brief` chat has
    examples and one line a tool instead. There it judges well whether to call, but writes poor calls.
    """
    turns: list[tuple[Any, str]] = [("system", m.text) for m in messages if m.role == "system"]
    if (with_tools := in_use(messages, tools)) and brief:
        turns.append(("system", _PROMPT["brief"]))
        turns += zip(itertools.cycle(["user", "assistant"]), _PROMPT["examples"])
        # Listed beside the question, as in the examples: a small model overlooks them further up.
        turns.append(("user", _PROMPT["tools"].format(tools="\n".join(map(_line, tools)) or "none")))
    elif with_tools:
        schemas = json.dumps([asdict(tool) for tool in tools], ensure_ascii=False)
        turns.append(("system", _PROMPT["full"].format(tools=schemas)))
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
    """Parts a reply into reasoning, words and calls while it is being written.

    `syntax` is None where tools play no part. `is_thinking` says that the prompt opened a thought.
    """

    def __init__(self, syntax: Syntax | None, *, has_tools: bool = True, is_thinking: bool = False) -> None:
        self._syntax = syntax
        self._trigger = syntax.trigger if syntax and has_tools else ""
        self._tags = ThinkTags(lone_close=False)
        self._tags.feed(OPEN if is_thinking else "")
        self._written = self._calls = self.text = ""

    @property
    def is_calling(self) -> bool:
        """Whether the calls have begun."""
        return bool(self._calls)

    def feed(self, piece: str) -> list[Delta]:
        """Give what can be shown of the next piece. What may be the start of a call is held back."""
        return self._show(self._tags.feed(piece), is_whole=False)

    def end(self) -> list[Delta]:
        """Give what was held back. After this, `text` and `calls` are whole."""
        return self._show(self._tags.end(), is_whole=True)

    def _show(self, deltas: list[Delta], *, is_whole: bool) -> list[Delta]:
        self._written += "".join(delta.text for delta in deltas if not delta.reasoning)
        text, mark = self._written.lstrip(), self._syntax.answer if self._syntax else ""
        if mark and (text.startswith(mark) or (mark.startswith(text) and not is_whole)):
            text = text[len(mark) :]
        elif self._trigger and self._trigger in text:
            start = text.index(self._trigger)
            text, self._calls = text[:start], text[start:]
        elif not is_whole:
            begun = (self._trigger[:n] for n in range(len(self._trigger), 0, -1))
            text = text.removesuffix(next(filter(text.endswith, begun), ""))
        new, self.text = text.strip()[len(self.text) :], text.strip()
        return [delta for delta in deltas if delta.reasoning] + ([Delta(new)] if new else [])

    def calls(self, turn: int) -> tuple[ToolCall, ...]:
        """Give the calls, with ids made from `turn`. One that is cut or broken has text for arguments."""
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


def _line(tool: ToolSpec) -> str:
    names = ", ".join(tool.parameters.get("properties", ()))
    return " ".join(f"- {tool.name}({names}): {tool.description}".split())


def _loosely(text: str) -> re.Pattern[str]:
    """Match with any spacing, since a model that no grammar holds chooses its own."""
    return re.compile(
        r"\s*".join(["", *map(re.escape, re.findall(r"\w+|\S", text)), ""]) if text.strip() else r"\s+"
    )

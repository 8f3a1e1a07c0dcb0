"""A model's chat template, and what it shows of how the model was taught to call tools."""

import json
import os.path
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from agentkit.errors import ModelError
from agentkit.models import text_calls
from agentkit.models.protocol import Message, ToolCall, ToolSpec
from agentkit.models.text_calls import Syntax

# Marks that no template holds, to be found again in what it makes of them.
_SCHEMA = {"type": "object", "properties": {"probe_key": {"type": "string", "description": "A key."}}}
_TOOL = ToolSpec("probe_name", "probe_purpose", _SCHEMA)
_CALL = ToolCall(_TOOL.name, {"probe_key": "probe_value"}, "probeid00")
_ASK = Message("user", "probe_question")


class Prompt(NamedTuple):
    """`syntax` is None where tools play no part. `for_calls` takes over from `text` once a call begins."""

    text: str
    syntax: Syntax | None
    for_calls: str = ""


class Template:
    """Writes prompts. `render` is a tokenizer's `apply_chat_template`, and `endings` end a turn."""

    def __init__(self, render: Callable[..., str], endings: Iterable[str]) -> None:
        self._render = render
        self._has_system = "probe_rule" in self._try([Message("system", "probe_rule"), _ASK], [])
        self.syntax = self._find_syntax(endings)

    def write(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], output: dict[str, Any] | None
    ) -> Prompt:
        """Use the template's own way with tools if it has one, and else plain text."""
        if not text_calls.in_use(messages, tools):
            return Prompt(self._text(text_calls.write_chat(messages, tools, output)), None)
        # Typed output needs a mark before it. Without one, a model that would answer in words calls again.
        if self.syntax and output is None:
            return Prompt(self._text(messages, tools), self.syntax)
        brief, full = (text_calls.write_chat(messages, tools, output, brief=b) for b in (True, False))
        return Prompt(self._text(brief), text_calls.PLAIN, self._text(full))

    def _text(self, messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> str:
        chat, offered = [_turn(message) for message in messages], [_function(tool) for tool in tools]
        if not self._has_system and len(chat) > 1 and chat[0]["role"] == "system":
            chat[:2] = [chat[1] | {"content": f"{chat[0]['content']}\n\n{chat[1]['content']}"}]
        try:
            return self._render(chat, tools=offered or None, add_generation_prompt=True, tokenize=False)
        except Exception as error:
            raise ModelError(f"The model's chat template refused the messages: {error}") from error

    def _find_syntax(self, endings: Iterable[str]) -> Syntax | None:
        """Have the template write calls, and read off what surrounds a name and its arguments in JSON."""
        words = self._try([_ASK, Message("assistant", "probe_answer")], [_TOOL])
        if _TOOL.description not in words:
            return None
        lead = words.partition("probe_answer")[0]
        call = f"{_CALL.name}(.*?){re.escape(json.dumps(_CALL.arguments))}"
        ending = "|".join(map(re.escape, endings))

        def match(count: int) -> re.Match[str] | None:
            text = self._try([_ASK, Message("assistant", "", [_CALL] * count)], [_TOOL])
            turn = text[len(os.path.commonprefix([lead, text])) :]  # noqa: RUF071
            pattern = rf"\s*(\S.*?){'(.+?)'.join([call] * count)}(.*?)\s*(?:{ending})"
            return None if _CALL.id in turn else re.match(pattern, turn, re.DOTALL)

        if not (one := match(1)) or not one[2]:
            return None
        two = match(2)
        return Syntax(one[1], one[2], two[3] if two else "", one[3])

    def _try(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> str:
        try:
            return self._render(
                [_turn(m) for m in messages], tools=[_function(t) for t in tools] or None, tokenize=False
            )
        except Exception:  # A template is a program, and refuses by raising whatever it likes.
            return ""


def _turn(message: Message) -> dict[str, Any]:
    turn: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.calls:
        turn["tool_calls"] = [
            {"type": "function", "id": c.id, "function": {"name": c.name, "arguments": c.arguments}}
            for c in message.calls
        ]
    return turn | {"tool_call_id": message.call_id} if message.role == "tool" else turn


def _function(tool: ToolSpec) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}

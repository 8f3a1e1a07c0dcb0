"""Anthropic's Messages."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from agentkit.models.protocol import Message, ToolCall, Usage
from agentkit.models.wire.request import Request, arguments, with_reasoning
from agentkit.models.wire.thinking import ThinkTags
from agentkit.models.wire.turn import Draft, Turn

_MAX_TOKENS = 8192  # The field is required. This leaves room to think, and every current model allows it.
_CACHE = {"type": "ephemeral"}


def write(request: Request) -> dict[str, Any]:
    """Give a request's body."""
    opening = list(takewhile(lambda message: message.role == "system", request.messages))
    body: dict[str, Any] = {
        "model": request.model,
        "max_tokens": request.max_tokens or _MAX_TOKENS,
        "messages": _turns(request.messages[len(opening) :]),
        "stream": request.stream or None,
    }
    if system := [block for message in opening for block in _text(message)]:
        body["system"] = [*system[:-1], system[-1] | {"cache_control": _CACHE}]  # Every run shares this much.
    if request.tools:
        body["tools"] = [
            {"name": t.name, "description": t.description, "input_schema": t.parameters}
            for t in request.tools
        ]
        body["cache_control"] = (
            _CACHE  # Writing to the cache costs extra, so only if a next step may read it.
        )
    if request.output is not None:
        body["output_config"] = {"format": {"type": "json_schema", "schema": request.output}}
    return body


def _turns(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """Join neighbours of one role: the results of parallel calls must come in one user turn."""
    turns: list[dict[str, Any]] = []
    taken: set[str] = set()
    waiting: defaultdict[str, deque[str]] = defaultdict(deque)
    for message in messages:
        blocks = _text(message)
        if message.role == "tool":
            id = waiting[message.call_id].popleft() if waiting[message.call_id] else message.call_id
            blocks = [{"type": "tool_result", "tool_use_id": id, "content": message.text}]
        elif message.role == "assistant":
            waiting.clear()
            for call in message.calls:
                # Another model may have made the call, with an id that is refused here.
                fits = re.fullmatch(r"[\w-]+", call.id, re.ASCII) and call.id not in taken
                taken.add(id := call.id if fits else f"renamed_{len(taken)}")
                waiting[call.id].append(id)
                blocks.append({"type": "tool_use", "id": id, "name": call.name, "input": arguments(call)})
            blocks = blocks and with_reasoning(blocks, message)
        role = "assistant" if message.role == "assistant" else "user"
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    return turns


def _text(message: Message) -> list[dict[str, Any]]:
    return [{"type": "text", "text": message.text}] if message.text.strip() else []  # A blank one is refused.


class MessagesTurn(Turn):
    """Reads a message, or its events."""

    def __init__(self, tags: ThinkTags, limit: int | None = None) -> None:
        super().__init__(tags, limit)
        self._open: dict[int, Any] = {}
        self._pieces: list[tuple[dict[str, Any], str, str]] = []
        self._counts: defaultdict[str, int] = defaultdict(int)

    def on_event(self, event: Any) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._extend(event.get("index"), event["delta"])
            case "content_block_start":
                self._open[event.get("index")] = self._take(event["content_block"])
            case "message_start":
                self._count(event["message"])
            case "message_delta":
                self.stop = event["delta"].get("stop_reason") or self.stop
                self._count(event)

    def on_whole(self, body: Any) -> None:
        for block in body["content"]:
            self._take(block)
        self.stop = body.get("stop_reason") or "end_turn"
        if self.stop == "max_tokens" and self.drafts and body["content"][-1]["type"] == "tool_use":
            self.drafts[-1].fragments.clear()  # The server closed the object, with arguments missing.
        self._count(body)

    def reasoning(self, calls: list[ToolCall]) -> list[dict[str, Any]]:
        for block in self.blocks:
            for name in ("thinking", "signature"):
                if pieces := [
                    text for item, to, text in self._pieces if item is block["item"] and to == name
                ]:
                    block["item"][name] = (block["item"].get(name) or "") + "".join(pieces)
        return self.blocks

    def _take(self, block: Any) -> Any:
        match block["type"]:
            case "text":
                self.say(block.get("text"))
            case "thinking" | "redacted_thinking":
                self.think(block.get("thinking"))
                self.keep(block)
            case "tool_use":
                self.drafts.append(draft := Draft(block["name"], block.get("id")))
                draft.add(block.get("input"))
                return draft
        return block

    def _extend(self, index: int, delta: Any) -> None:
        match delta["type"]:
            case "text_delta":
                self.say(delta["text"])
            case "input_json_delta" if isinstance(self._open[index], Draft):
                self._open[index].add(delta["partial_json"])
            case "thinking_delta":
                self.think(delta["thinking"])
                self._pieces.append((self._open[index], "thinking", "" + delta["thinking"]))
            case "signature_delta":
                self._pieces.append((self._open[index], "signature", "" + delta["signature"]))

    def _count(self, holder: Any) -> None:
        """Counts are running totals, and `input_tokens` leaves out what the cache read and wrote."""
        counts = self._counts
        counts.update((name, n) for name, n in (holder.get("usage") or {}).items() if isinstance(n, int))
        cached = counts["cache_read_input_tokens"]
        read = counts["input_tokens"] + counts["cache_creation_input_tokens"] + cached
        self.usage = Usage(read, counts["output_tokens"], cached)

"""OpenAI's Responses. Nothing is stored there, so the reasoning travels with the messages, encrypted."""

import json
from typing import Any

from agentkit.models.protocol import Message, ToolCall, Usage
from agentkit.models.wire.request import Request, arguments, with_reasoning
from agentkit.models.wire.thinking import ThinkTags
from agentkit.models.wire.turn import Draft, Turn

_REASONS = ("max_output_tokens", "content_filter")


def write(request: Request) -> dict[str, Any]:
    """Give a request's body."""
    body: dict[str, Any] = {
        "model": request.model,
        "input": [item for message in request.messages for item in _items(message)],
        "max_output_tokens": request.max_tokens,
        "store": False,
        "stream": request.stream or None,
    }
    if request.tools:
        # Strict is the default here, and would make every optional argument a required one.
        common = {"type": "function", "strict": False}
        body["tools"] = [
            common | {"name": t.name, "description": t.description, "parameters": t.parameters}
            for t in request.tools
        ]
    if request.output is not None:
        shape = {"type": "json_schema", "name": "output", "schema": request.output, "strict": True}
        body["text"] = {"format": shape}
    return body


def _items(message: Message) -> list[dict[str, Any]]:
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.call_id, "output": message.text}]
    said = [{"type": "message", "role": message.role, "content": message.text}]
    if message.role != "assistant":
        return said
    for block in message.reasoning:
        if phases := block.get("phases"):
            intact = "".join(phase["content"] for phase in phases) == message.text
            said = [said[0] | phase for phase in phases] if intact else [phases[-1] | said[0]]
    parts: list[Any] = [said] if message.text else []
    for call in message.calls:
        text = json.dumps(arguments(call), ensure_ascii=False)
        parts.append({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": text})
    if not parts:
        return []  # Reasoning that nothing follows is refused.
    return [item for part in with_reasoning(parts, message) for item in (said if part is said else [part])]


class ResponsesTurn(Turn):
    """Reads a response, or its events. Calls are taken from finished items, never from their fragments."""

    def __init__(self, tags: ThinkTags, limit: int | None = None) -> None:
        super().__init__(tags, limit)
        self._phases: list[dict[str, str]] = []
        self._streamed = self._itemised = False

    def on_event(self, event: Any) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._streamed = True
                self.say(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self._streamed = True
                self.think(event["delta"])
            case "response.output_item.done":
                self._itemised = True
                self._take(event["item"])
            case "response.completed" | "response.incomplete" as ending:
                self.on_whole({"status": ending.removeprefix("response."), "output": ()} | event["response"])

    def on_whole(self, body: Any) -> None:
        for item in () if self._itemised else body["output"]:
            self._take(item)
        status, reason = body.get("status", "completed"), (body.get("incomplete_details") or {}).get("reason")
        self.stop = status if status == "completed" else reason if reason in _REASONS else "incomplete"
        usage = body.get("usage") or {}
        cached = (usage.get("input_tokens_details") or {}).get("cached_tokens")
        self.usage = Usage(
            *(int(n or 0) for n in (usage.get("input_tokens"), usage.get("output_tokens"), cached))
        )

    def reasoning(self, calls: list[ToolCall]) -> list[dict[str, Any]]:
        return [*self.blocks, {"phases": self._phases}] if self._phases else self.blocks

    def _take(self, item: Any) -> None:
        match item["type"]:
            case "message":
                text = "".join(part.get("text") or part.get("refusal") or "" for part in item["content"])
                if not self._streamed:
                    self.say(text)
                if item.get("phase"):
                    self._phases.append({"content": text, "phase": item["phase"]})
            case "function_call":
                self.drafts.append(draft := Draft(item["name"], item.get("call_id")))
                draft.add(item.get("arguments"))
            case "reasoning":
                if not self._streamed:
                    self.think("".join(p["text"] for p in item.get("summary") or item.get("content") or ()))
                self.keep({name: value for name, value in item.items() if value is not None})

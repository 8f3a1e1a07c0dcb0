"""OpenAI's Chat Completions, and the many servers that imitate it."""

import json
from typing import Any

from agentkit.models.protocol import Message, ToolCall, Usage
from agentkit.models.providers import Provider
from agentkit.models.wire.request import Request, arguments
from agentkit.models.wire.thinking import ThinkTags
from agentkit.models.wire.turn import Draft, Turn


def write(request: Request) -> dict[str, Any]:
    """Give a request's body. Fields that are not needed are left out, as some servers refuse them."""
    provider = request.provider
    body: dict[str, Any] = {
        "model": request.model,
        "messages": [_message(message, provider) for message in request.messages],
        provider.limit_field: request.max_tokens,
    }
    if request.tools:
        functions = (
            {"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools
        )
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    if request.output is not None:
        strict = {"strict": True} if provider.schemas == "closed" else {}
        schema = {"name": "output", "schema": request.output, **strict}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if request.stream:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    return body


def _message(message: Message, provider: Provider) -> dict[str, Any]:
    wire: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.role == "tool":
        wire["tool_call_id"] = message.call_id
    if message.calls:
        wire |= provider.call_turn_fields
        wire["tool_calls"] = [_call(call) for call in message.calls]
        wire["tool_calls"][0] |= provider.first_call_fields
    for block in message.reasoning:
        wire |= block["fields"]
        for call in wire.get("tool_calls", ()):
            if call["id"] in block["extras"]:
                call["extra_content"] = block["extras"][call["id"]]
    return wire


def _call(call: ToolCall) -> dict[str, Any]:
    text = json.dumps(arguments(call), ensure_ascii=False)
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": text}}


class ChatTurn(Turn):
    """Reads a chat completion, or its chunks."""

    def __init__(self, tags: ThinkTags, limit: int | None = None) -> None:
        super().__init__(tags, limit)
        self._by_index: dict[int | None, Draft] = {}
        self._thoughts: dict[str, list[str]] = {}

    def on_event(self, event: Any) -> None:
        for choice in event.get("choices") or ():  # The chunk that holds the usage has none.
            if not choice.get("index"):
                self._take(choice.get("delta") or {})
                self.stop = choice.get("finish_reason") or self.stop
        if usage := event.get("usage"):
            self._count(usage)

    def on_whole(self, body: Any) -> None:
        choice = body["choices"][0]
        calls = [call | {"index": n} for n, call in enumerate(choice["message"].get("tool_calls") or ())]
        self._take(choice["message"] | {"tool_calls": calls})
        self.stop = choice.get("finish_reason") or "stop"  # The JSON is whole, so nothing was lost.
        self._count(body.get("usage") or {})

    def reasoning(self, calls: list[ToolCall]) -> list[dict[str, Any]]:
        fields = {name: "".join(pieces) for name, pieces in self._thoughts.items()}
        extras = {call.id: draft.extra for call, draft in zip(calls, self.drafts, strict=True) if draft.extra}
        return [{"fields": fields, "extras": extras}] if fields or extras else []

    def _take(self, delta: Any) -> None:
        if len(delta) == 1 and type(text := delta.get("content")) is str:  # As nearly every chunk is.
            return self.say(text)
        for name in ("reasoning_content", "reasoning"):
            if (thought := delta.get(name)) and isinstance(thought, str):
                self._thoughts.setdefault(name, []).append(thought)
                self.think(thought)
                break  # Servers that changed the name send the same text under both.
        content = delta.get("content") or delta.get("refusal")
        self.say("".join(part.get("text", "") for part in content) if isinstance(content, list) else content)
        for fragment in delta.get("tool_calls") or ():
            self._assemble(fragment)

    def _assemble(self, fragment: Any) -> None:
        """Group by index. Some servers reuse or omit it, and others give each fragment a new id."""
        function, index, id = fragment.get("function") or {}, fragment.get("index"), fragment.get("id")
        name, more = function.get("name"), function.get("arguments")
        draft = self._by_index.get(index)
        if index is None and id:
            draft = next((known for known in self.drafts if known.id == id), draft)
        if draft is None or (name and draft.name and _is_another(draft, name, id, more)):
            self.drafts.append(draft := Draft())
        self._by_index[index] = draft
        draft.name, draft.id = draft.name or name or "", draft.id or id or ""
        draft.extra = fragment.get("extra_content") or draft.extra
        draft.add(more)

    def _count(self, usage: Any) -> None:
        details = usage.get("prompt_tokens_details") or {}
        cached = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
        counts = usage.get("prompt_tokens"), usage.get("completion_tokens"), cached
        self.usage = Usage(*(int(count or 0) for count in counts))


def _is_another(draft: Draft, name: str, id: str | None, more: Any) -> bool:
    """Say whether a named fragment opens a new call."""
    if (id and draft.id and id != draft.id) or name != draft.name:
        return True
    # Some servers repeat the name on every fragment, even on an empty last one, or after a placeholder.
    if not more or draft.fragments in ([], ["{}"]) or not draft.fragments[-1].rstrip().endswith("}"):
        return False
    return isinstance(ToolCall.parse(name, "".join(draft.fragments), "").arguments, dict)

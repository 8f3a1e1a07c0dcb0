"""OpenAI's Chat Completions wire format, as pure functions."""

import json
from collections.abc import Sequence
from typing import Any

from agentkit.errors import ModelError
from agentkit.models.protocol import Message, Reply, ToolCall, ToolSpec, Usage

PATH = "chat/completions"


def write_request(model: str, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> dict[str, Any]:
    """Give a request's body. Fields that are not needed are left out, as some servers refuse them."""
    body: dict[str, Any] = {"model": model, "messages": list(map(_write_message, messages))}
    if tools:
        functions = (
            {"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools
        )
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    return body


def read_reply(body: str) -> Reply:
    """Read a response's body, or raise ModelError with what the server said instead."""
    try:
        data = json.loads(body)
        choice, usage = data["choices"][0], data.get("usage") or {}
        message, stop = choice["message"], choice.get("finish_reason")
        reply = Reply(
            _read_text(message.get("content") or message.get("refusal") or ""),
            tuple(_read_call(call, place) for place, call in enumerate(message.get("tool_calls") or ())),
            Usage(int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)),
            truncated=stop == "length",
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ModelError(f"sent no chat completion: {read_error(body)}") from None
    if stop in ("content_filter", "error"):
        raise ModelError(f"broke off its reply with the reason {stop!r}")
    return reply


def read_error(body: str) -> str:
    """Find the message in the body of a failure."""
    try:
        data = json.loads(body)
    except ValueError:
        data = None
    match data:
        case {"error": {"message": str(text)} | str(text)} | [{"error": {"message": str(text)}}, *_]:
            return text
    return " ".join(body.split()) or "an empty body"


def _write_message(message: Message) -> dict[str, Any]:
    wire: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.role == "tool":
        wire["tool_call_id"] = message.call_id
    if message.calls:
        wire["tool_calls"] = list(map(_write_call, message.calls))
    return wire


def _write_call(call: ToolCall) -> dict[str, Any]:
    # Servers parse the history, and would refuse every later request over one broken call in it.
    arguments = "{}" if isinstance(call.arguments, str) else json.dumps(call.arguments, ensure_ascii=False)
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _read_text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _read_call(call: Any, place: int) -> ToolCall:
    arguments = call["function"].get("arguments") or "{}"
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCall.parse(str(call["function"]["name"]), text, call.get("id") or f"call_{place}")

"""Our records as attributes in OpenTelemetry's GenAI conventions."""

import json
from collections.abc import Iterable
from typing import Any

from agentkit.knowledge.evidence import Evidence
from agentkit.models.protocol import Message, Reply

Attributes = dict[str, Any]

_PROVIDERS = {"OPENAI": "openai", "ANTHROPIC": "anthropic", "DEEPSEEK": "deepseek", "GEMINI": "gcp.gemini"}


def of_model(model: Any) -> Attributes:
    """A server that is no known provider goes by the maker of its API, and any other model by its class."""
    known = (getattr(getattr(model, part, None), "variables", "") for part in ("_provider", "_maker"))
    provider = next(filter(None, map(_PROVIDERS.get, known)), type(model).__name__)
    name = getattr(model, "name", None)
    return {"gen_ai.provider.name": provider} | ({"gen_ai.request.model": str(name)} if name else {})


def of_reply(reply: Reply) -> Attributes:
    """Give how a reply ended, what it cost, and which model of a chain wrote it."""
    if_any = {
        "gen_ai.response.model": reply.model,
        "gen_ai.usage.cache_read.input_tokens": reply.usage.cached_tokens,
    }
    return {
        "gen_ai.response.finish_reasons": [finish_reason(reply)],
        "gen_ai.usage.input_tokens": reply.usage.input_tokens,
        "gen_ai.usage.output_tokens": reply.usage.output_tokens,
    } | {name: value for name, value in if_any.items() if value}


def of_evidence(evidence: Evidence) -> Attributes:
    """The conventions have no words for these."""
    return {
        "agentkit.tier": evidence.tier,
        "agentkit.confident": evidence.confident,
        "agentkit.answers": len(evidence.answers),
        "agentkit.facts": len(evidence.facts),
        "agentkit.passages": len(evidence.passages),
    }


def finish_reason(reply: Reply) -> str:
    """Say why the model stopped writing."""
    return "length" if reply.truncated else "tool_call" if reply.calls else "stop"


def messages(turns: Iterable[Message], **more: str) -> str:
    """Give content, which only those who ask for it get."""
    return as_json([{"role": turn.role, "parts": _parts(turn), **more} for turn in turns])


def as_json(value: object) -> str:
    """Give a structured value as an attribute that every exporter takes."""
    return json.dumps(value, default=str)


def _parts(turn: Message) -> list[Attributes]:
    if turn.role == "tool":
        return [{"type": "tool_call_response", "id": turn.call_id, "response": turn.text}]
    calls = [{"type": "tool_call", "id": c.id, "name": c.name, "arguments": c.arguments} for c in turn.calls]
    return [{"type": "text", "content": turn.text}] * bool(turn.text) + calls

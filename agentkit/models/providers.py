"""Where each provider is and how it differs, as data."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Provider:
    """The defaults are what vLLM, llama.cpp and TensorRT-LLM all accept.

    Attributes:
        variables: The prefix of its `_BASE_URL` and `_API_KEY` environment variables.
        limit_field: The name of the output limit in Chat Completions.
        schemas: Which schemas it can hold a reply to.
        partial: Whether it may ignore a schema, and end at the output limit without saying so.
        call_turn_fields: What it demands on a turn with tool calls, even one that another model wrote.
        first_call_fields: Likewise, on the first call of such a turn.
    """

    url: str = ""
    variables: str = ""
    limit_field: str = "max_tokens"
    schemas: Literal["any", "closed", "none"] = "any"
    partial: bool = False
    call_turn_fields: Mapping[str, Any] = field(default_factory=dict)
    first_call_fields: Mapping[str, Any] = field(default_factory=dict)

    def settings(self) -> tuple[str, str | None]:
        """Give the base URL and the key that the environment sets, which belong together."""
        url = os.environ.get(f"{self.variables}_BASE_URL") or self.url
        key = os.environ.get(f"{self.variables}_API_KEY") or os.environ.get(f"{self.variables}_AUTH_TOKEN")
        return url, key

    def is_at(self, base_url: str) -> bool:
        """Say whether a base URL is on the provider's own host."""
        return str(base_url).lower().split("/")[:3] == self.url.split("/")[:3]


COMPATIBLE = Provider()
IMITATION = Provider(schemas="closed", partial=True)  # Of Responses or Messages, as llama.cpp's are.
OPENAI = Provider("https://api.openai.com/v1", "OPENAI", "max_completion_tokens", schemas="closed")
ANTHROPIC = Provider("https://api.anthropic.com", "ANTHROPIC", schemas="closed")
DEEPSEEK = Provider(
    "https://api.deepseek.com", "DEEPSEEK", schemas="none", call_turn_fields={"reasoning_content": ""}
)
GEMINI = Provider(
    "https://generativelanguage.googleapis.com/v1beta/openai",
    "GEMINI",
    first_call_fields={
        "extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}
    },
)

_OLLAMA_PORT = 11434
_OLLAMA_WINDOW = 4096  # Its default below 24 GiB of GPU memory. It drops the start of a longer prompt unsaid.


def ollama_settings() -> tuple[str, int]:
    """Give Ollama's base URL and window from its own variables, where the scheme and port are optional."""
    host = os.environ.get("OLLAMA_HOST", "").strip().rstrip("/").removesuffix("/v1")
    if "://" not in host:
        has_port = host.rpartition(":")[2].isdecimal() and ":" in host
        host = f"localhost{host}" if host[:1] in ("", ":") else host
        host = f"http://{host}" if has_port else f"http://{host}:{_OLLAMA_PORT}"
    window = os.environ.get("OLLAMA_CONTEXT_LENGTH", "")
    return f"{host}/v1", (window.isdecimal() and int(window)) or _OLLAMA_WINDOW

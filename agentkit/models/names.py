"""Models by name."""

import functools

from agentkit import models
from agentkit.errors import InputError
from agentkit.models.protocol import Model

_OLLAMA_URL = "http://localhost:11434/v1"


def resolve(model: Model | str) -> Model:
    """Give the model that a string names. An object is checked and passed through."""
    if not isinstance(model, str):
        if callable(getattr(model, "complete", None)):
            return model
        raise InputError(f"A {type(model).__name__} is no model: it has no complete method.")
    match model.split(":", 1):
        case ["local"]:
            return _local(None)
        case ["local", name] if name.strip():
            return _local(name)
        case ["openai", name] if name.strip():
            return models.OpenAIModel(name)
        case ["ollama", name] if name.strip():
            return models.OpenAIModel(name, base_url=_OLLAMA_URL)
    raise InputError(f'Unknown model {model!r}. Use "local", "local:HF_ID", "openai:NAME" or "ollama:NAME".')


@functools.cache
def _local(name: str | None) -> Model:
    """Agents that name the same model share one copy of its weights."""
    return models.LocalModel(name) if name else models.LocalModel()

"""Models by name."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

from agentkit import models
from agentkit.errors import InputError
from agentkit.models import providers
from agentkit.models.protocol import Model


def _ollama(name: str, **settings: Any) -> Model:
    url, window = providers.ollama_settings()
    return models.OpenAIModel(name, base_url=url, window=window, **settings)


_HOSTED: dict[str, Callable[..., Model]] = {
    "openai": lambda name, **settings: models.OpenAIModel(name, **settings),
    "openai-responses": lambda name, **settings: models.OpenAIResponsesModel(name, **settings),
    "anthropic": lambda name, **settings: models.AnthropicModel(name, **settings),
    "gemini": lambda name, **settings: models.OpenAIModel(name, provider=providers.GEMINI, **settings),
    "deepseek": lambda name, **settings: models.OpenAIModel(name, provider=providers.DEEPSEEK, **settings),
    "ollama": _ollama,
}


def resolve(model: Model | str | Sequence[Model | str]) -> Model:
    """Give the model that a string names, or a fallback chain for a list. An object is only checked."""
    if not isinstance(model, list | tuple):
        return _one(model)
    # The next model is a quicker second try than the same one after a wait.
    return models.FallbackModel([*(_one(each, retries=0) for each in model[:-1]), *map(_one, model[-1:])])


def name_of(model: object) -> str:
    """Give a model's `name`, or else that of its class."""
    return str(getattr(model, "name", type(model).__name__))


def _one(model: Any, **settings: Any) -> Model:
    if not isinstance(model, str):
        if callable(getattr(model, "complete", None)):
            return cast(Model, model)
        raise InputError(f"A {type(model).__name__} is no model: it has no complete method.")
    match model.split(":", 1):
        case ["local"]:
            return _local(None)
        case ["local", name] if name.strip():
            return _local(name)
        case [kind, name] if kind in _HOSTED and name.strip():
            return _HOSTED[kind](name, **settings)
    forms = ", ".join(f'"{kind}:NAME"' for kind in _HOSTED)
    raise InputError(f'Unknown model {model!r}. Use "local", "local:HF_ID", {forms}.')


@functools.cache
def _local(name: str | None) -> Model:
    """Agents that name the same model share one copy of its weights."""
    return models.LocalModel(name) if name else models.LocalModel()

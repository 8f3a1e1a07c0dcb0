"""Encoders by name: what users pass as `encoder=`, and what a knowledge base stores to find one again."""

import os
from pathlib import Path
from typing import Any

from agentkit.errors import InputError, StoreError
from agentkit.knowledge.search.encoder import DEFAULT, WEIGHTS, BuiltIn, OnnxEncoder, onnx_encoder
from agentkit.knowledge.search.encoders import (
    FunctionEncoder,
    ObjectEncoder,
    OpenAIEncoder,
    SentenceEncoder,
    fingerprint,
)

_OLLAMA_URL = "http://localhost:11434/v1"
_KINDS = {OnnxEncoder: "onnx", SentenceEncoder: "sentence-transformers", OpenAIEncoder: "openai"}


def resolve(choice: object, stored: dict[str, Any] | None = None) -> BuiltIn:
    """Give the encoder that a user means. The name of the `stored` one means it as it was, prefixes too."""
    if isinstance(choice, BuiltIn):
        return choice
    if isinstance(choice, str | os.PathLike):
        kind, name = _split(str(choice))
        if stored and name == stored["name"] and (known := kind_of(stored)) and kind in (known, ""):
            return _named(kind, name, stored) if kind else restore(stored)
        return _named(kind or _guess(name), name, {})
    if callable(getattr(choice, "encode", None)):
        return ObjectEncoder(choice)
    if callable(choice):
        return FunctionEncoder(choice)
    raise InputError(
        f"encoder must be a model id, a folder, a function, None, or have `encode`; got {choice!r:.80}."
    )


def check_name(text: str) -> None:
    """Refuse a name that cannot work, with no model loaded and no server called."""
    kind, name = _split(text)
    if kind:
        _named(kind, name, {})


def describe(encoder: BuiltIn) -> dict[str, Any]:
    """Give what `restore` needs. It holds no key and no URL."""
    folder = isinstance(encoder, OnnxEncoder | SentenceEncoder) and Path(encoder.name).is_dir()
    return {
        "name": str(Path(encoder.name).absolute()) if folder else encoder.name,
        "kind": _KINDS.get(type(encoder)),
        "prefixes": list(encoder.prefixes),
        "server": getattr(encoder, "server", None),
    }


def restore(stored: dict[str, Any]) -> BuiltIn:
    """Give a stored encoder again. A knowledge base may come from anyone, so it never chooses a server."""
    kind, name = kind_of(stored), stored["name"]
    advice = "Pass it as encoder="
    if kind == "openai":
        if stored["server"] == fingerprint(_OLLAMA_URL):
            kind = "ollama"
        elif stored["server"] != fingerprint(os.environ.get("OPENAI_BASE_URL", "")):
            kind, advice = None, "It is on a server: set OPENAI_BASE_URL to that server, pass it as encoder="
    if not kind:
        raise StoreError(
            f"The knowledge base was embedded by the encoder {name!r}. {advice}, "
            "or pass encoder=None to work without one."
        )
    return _named(kind, name, stored)


def kind_of(stored: dict[str, Any]) -> str | None:
    """Give the kind of a stored encoder, or None for the user's own code."""
    return "onnx" if stored.get("onnx") else stored.get("kind")  # The first release stored only the flag.


def _split(text: str) -> tuple[str, str]:
    kind, _, name = text.partition(":")
    kind, name = (kind, name) if kind in (*_KINDS.values(), "ollama") else ("", text)
    if (
        not name.strip()
        or max(map(len, name.split("/"))) > 255
        or "\0" in name
        or (not kind and "://" in name)
    ):
        raise InputError(
            'The encoder must be a model id, a folder, "sentence-transformers:ID", "openai:NAME" or '
            '"ollama:NAME". Give a URL in OPENAI_BASE_URL.'
        )
    local = kind not in ("openai", "ollama") and Path(name).is_dir()
    return kind, str(Path(name).absolute()) if local else name


def _named(kind: str, name: str, stored: dict[str, Any]) -> BuiltIn:
    prefixes = dict(zip(("query_prefix", "passage_prefix"), stored.get("prefixes", ()), strict=False))
    match kind:
        case "onnx":
            return onnx_encoder(name, **{side: prefix for side, prefix in prefixes.items() if prefix})
        case "sentence-transformers":
            return SentenceEncoder(name, **prefixes)
        case "openai" | "ollama":
            return OpenAIEncoder(name, base_url=_OLLAMA_URL if kind == "ollama" else None, **prefixes)
    raise StoreError(
        f"The knowledge base has an encoder of the kind {kind!r:.40}. Upgrade agentkit to open it."
    )


def _guess(name: str) -> str:
    torch_only = name != DEFAULT and not _has(name, WEIGHTS) and _has(name, "modules.json")
    return "sentence-transformers" if torch_only else "onnx"


def _has(name: str, file: str) -> bool:
    if Path(name).is_dir():
        return Path(name, file).exists()
    from huggingface_hub import file_exists, try_to_load_from_cache

    try:
        return isinstance(try_to_load_from_cache(name, file), str) or file_exists(name, file)
    except Exception:  # Offline or unknown: loading the model says so.
        return False

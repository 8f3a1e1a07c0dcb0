"""Small JSON documents on disk, such as a conversation or a paused run."""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from agentkit.errors import InputError

T = TypeVar("T")
StrPath = str | os.PathLike[str]
_VERSION = 1


def dump(kind: str, data: dict[str, Any]) -> str:
    """Give JSON text that says what it is."""
    try:
        return json.dumps({"agentkit": kind, "version": _VERSION, **data})
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The {kind} cannot be saved, since a tool call's arguments are no JSON: {error}."
        ) from None


def parse(
    kind: str, text: str | bytes, build: Callable[[dict[str, Any]], T], place: object = "The text"
) -> T:
    """Undo `dump`, and build something from the data."""
    try:
        data = json.loads(text)
        if (data.pop("agentkit"), data.pop("version")) == (kind, _VERSION):
            return build(data)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        pass
    raise InputError(f"{place} is no {kind} that this version of agentkit saved, or it is damaged.")


def read(path: StrPath) -> bytes:
    """Give a file's content."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def write(path: StrPath, text: str) -> None:
    """Replace a file whole or not at all. Only its owner can read it."""
    draft = None
    try:
        handle, draft = tempfile.mkstemp(dir=Path(path).parent)
        with os.fdopen(handle, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(handle)
        Path(draft).replace(path)
    except OSError as error:
        if draft:
            Path(draft).unlink(missing_ok=True)
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None

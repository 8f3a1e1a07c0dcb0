"""When one call of a tool may be given another's result."""

import dataclasses
import datetime
import decimal
import enum
import hashlib
import inspect
import pathlib
import uuid
from collections.abc import Hashable
from typing import Any

import pydantic

from agentkit.knowledge.outside import content
from agentkit.runtime.ttl import AdaptiveTTL

_PLAIN = frozenset(
    [type(None), bool, int, float, str, bytes, decimal.Decimal, uuid.UUID, datetime.date, datetime.datetime]
)


def cache_for(name: str, ttl: float) -> AdaptiveTTL[Any]:
    """Give a cache of outcomes: what the model saw, the evidence that it was shown, and what was found."""
    return AdaptiveTTL(f"tool {name}", ttl, lambda got: got[0].text + content(got[1], *got[2]))


def key_of(function: object, arguments: object, *seen: object) -> Hashable | None:
    """Give a call's key, or None if something that the tool sees cannot be compared by value."""
    try:
        named = dict(sorted(arguments.items())) if isinstance(arguments, dict) else arguments
        written = repr(_frozen((named, *seen))).encode(errors="backslashreplace")
    except (TypeError, ValueError, AttributeError, RecursionError):
        return None
    # All the instances of a class share a method's cache, and a bound method tells them apart.
    return function if inspect.ismethod(function) else None, hashlib.sha256(written).digest()


def _frozen(value: Any) -> object:
    """Neither an object's repr nor its hash is trusted, since two users' objects may share those."""
    kind = type(value)
    if kind in _PLAIN or isinstance(value, enum.Enum | pathlib.PurePath):
        return value
    if kind is dict:
        parts = list(value.items())
    elif kind in (set, frozenset):
        return "set", sorted(repr(_frozen(part)) for part in value)
    elif kind is list or (isinstance(value, tuple) and not hasattr(value, "__dict__")):
        parts = list(value)
    elif isinstance(value, pydantic.BaseModel):
        parts = [vars(value), value.__pydantic_extra__, value.__pydantic_private__]
    elif dataclasses.is_dataclass(kind):
        parts = [getattr(value, f.name) for f in dataclasses.fields(kind)] + [
            getattr(value, "__dict__", None)
        ]
    else:
        raise TypeError(kind)
    return kind, [_frozen(part) for part in parts]

"""What reading a reply has in common in every format."""

import json
import math
import secrets
from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from pydantic_core import from_json

from agentkit.errors import ModelError
from agentkit.models.failures import failure
from agentkit.models.protocol import Delta, Reply, ToolCall, Usage
from agentkit.models.wire.events import Events
from agentkit.models.wire.thinking import ThinkTags

_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)
_TRUNCATED = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
_BROKEN_OFF = {
    "abort",
    "cancelled",
    "content_filter",
    "error",
    "incomplete",
    "insufficient_system_resource",
    "pause_turn",
    "refusal",
    "schema_enforcement_failed",
}


@dataclass(slots=True)
class Draft:
    """A tool call that is still arriving. `extra` is what its provider wants back with it."""

    name: str = ""
    id: str = ""
    fragments: list[str] = field(default_factory=list)
    extra: Any = None

    def add(self, arguments: Any) -> None:
        """Take more of the arguments, as text or as an object."""
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        if arguments and text:
            if self.fragments == ["{}"] and text.strip():  # A placeholder, which some servers send first.
                self.fragments.clear()
            self.fragments.append(text)


class Turn(ABC):
    """Reads one reply from its bytes, as Deltas and last the Reply. No call is given out before that.

    The body may be a stream of events or one JSON document, whichever was asked for: proxies ignore the wish.
    A reply that reaches `limit` tokens counts as truncated, whatever the server says.
    """

    def __init__(self, tags: ThinkTags, limit: int | None = None) -> None:
        self.stop: str | None = None
        self.usage = Usage()
        self.drafts: list[Draft] = []
        self.blocks: list[dict[str, Any]] = []
        self._tags, self._limit, self._has_text = tags, limit, False
        self._events: Events | None = None
        self._body = bytearray()
        self._whole = False
        self._deltas: list[Delta] = []

    @abstractmethod
    def on_event(self, event: Any) -> None:
        """Take one event of a stream."""

    @abstractmethod
    def on_whole(self, body: Any) -> None:
        """Take a reply that came at once."""

    def reasoning(self, calls: list[ToolCall]) -> list[dict[str, Any]]:
        """Give what the provider wants back with this turn."""
        return self.blocks

    def say(self, text: str) -> None:
        """Add to the reply's text."""
        if text:
            self._has_text = True
            self._deltas += self._tags.feed("" + text)  # The sum refuses what is not text.

    def think(self, text: str) -> None:
        """Show reasoning. A server that sends it apart has left none in the text."""
        if text:
            self._tags.lone_close = False
            self._deltas.append(Delta("" + text, reasoning=True))

    def keep(self, item: dict[str, Any]) -> None:
        """Remember a reasoning item, and its place among the text and the calls."""
        self.blocks.append({"item": item, "place": self._has_text + len(self.drafts)})

    def feed(self, chunk: bytes) -> Iterable[Delta]:
        """Give the Deltas that these bytes complete."""
        if self._events is None:
            self._body += chunk
            if not self._whole:
                self._body = self._body.removeprefix(BOM_UTF8).lstrip()
            self._whole = self._body.startswith((b"{", b"["))
            if self._whole or len(self._body) < len(b"data:"):
                return ()
            self._events, chunk = (
                Events(),
                bytes(self._body),
            )  # The body's start stays, for an error to quote.
        events = self._events.feed(chunk)
        return self._read(events[0]) if len(events) == 1 else chain.from_iterable(map(self._read, events))

    def end(self) -> Iterator[Delta | Reply]:
        """Give the last Deltas and the Reply, or raise ModelError if it is not whole."""
        if self._whole:
            yield from self._read(self._body)
        elif self._events:
            for data in self._events.feed(b"\n\n"):  # The last event may lack its blank line.
                yield from self._read(data, last=True)
        if self.stop is None:
            if self._has_text or self.drafts or b"data:" in self._body:
                raise ModelError("sent a reply that was cut short: it has no stop reason.")
            raise failure("sent no reply", self._body)
        if str(self.stop) in _BROKEN_OFF:
            raise ModelError(f"broke off its reply with the reason {self.stop!r}.")
        yield from self._tags.end()
        truncated = str(self.stop) in _TRUNCATED or self.usage.output_tokens >= (self._limit or math.inf)
        calls = self._calls(truncated)
        text = self._tags.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # Joins halves.
        yield Reply(text, tuple(calls), self.usage, truncated, tuple(self.reasoning(calls)))

    def _read(self, data: bytes | bytearray, last: bool = False) -> list[Delta]:
        self._deltas = []
        try:
            try:
                event = from_json(data)
            except ValueError:  # The quicker parser refuses half of a surrogate pair, which a token can be.
                event = json.loads(data.decode(errors="replace"))
            if event.get("error") or event.get("type") in ("error", "response.failed"):
                raise failure("reported an error", data)
            self.on_whole(event) if self._whole else self.on_event(event)
        except _MALFORMED:
            if not last and bytes(data).strip() not in (b"[DONE]", b""):
                raise failure("sent a reply that cannot be read", data) from None
        return self._deltas

    def _calls(self, truncated: bool) -> list[ToolCall]:
        calls: dict[str, ToolCall] = {}
        for draft in self.drafts:
            id = str(draft.id or "")
            if not id or id in calls:  # Results find their calls by id.
                id = f"call_{secrets.token_hex(8)}"
            # A call that was cut before its arguments is not a call without any.
            arguments = "".join(draft.fragments).strip() or ("" if truncated else "{}")
            calls[id] = ToolCall.parse(str(draft.name), arguments, id)
        return list(calls.values())

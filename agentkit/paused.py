"""A run that waits for approval."""

import hashlib
import json
import secrets
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from agentkit import saving
from agentkit.errors import InputError
from agentkit.models.protocol import ToolCall

_KIND = "paused run"


@dataclass(slots=True, eq=False, repr=False)
class Paused:
    """Decide on its `calls`, then give it to `Agent.run` in place of a question, here or in another process.

    It goes on recording as the run goes on, so resuming it again makes no call a second time. Once it is
    saved to a file or loaded from one, that file does the same.
    """

    question: str
    sources: list[str] | None
    turns: list[dict[str, Any]]
    agent: dict[str, str]
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    calls: list[ToolCall] = field(default_factory=list)
    journal: dict[str, Any] = field(default_factory=dict)
    decisions: dict[str, list[Any]] = field(default_factory=dict)
    _path: Path | None = None
    _busy: threading.Lock = field(default_factory=threading.Lock)

    def approve(self, call: ToolCall) -> None:
        """Let one of `calls` run once, with exactly these arguments."""
        self._decide(call, True, "")

    def deny(self, call: ToolCall, reason: str = "") -> None:
        """Refuse one of `calls` for good, even if it was approved. The model is told the reason."""
        self._decide(call, False, str(reason))

    def to_json(self) -> str:
        """Give the run as text. It holds the question, evidence and tool output, but not the `context`."""
        names = ("id", "question", "sources", "turns", "agent", "journal", "decisions")
        data = {name: getattr(self, name) for name in names}
        return saving.dump(_KIND, {"calls": list(map(asdict, self.calls)), **data})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Undo `to_json`. Each copy is a run of its own, so hand a stored one to only one worker."""
        return saving.parse(_KIND, text, cls._build)

    def save(self, path: saving.StrPath) -> None:
        """Write the run to a file, which from then on records what it does. A copy there is merged in."""
        path = Path(path).resolve()
        with self._claimed(path):
            if path == self._path and path.exists():
                self._catch_up(path)
            else:
                with suppress(InputError):  # No file, or something else that the caller means to replace.
                    self._catch_up(path)
            saving.write(path, self.to_json())
        self._path = path

    @classmethod
    def load(cls, path: saving.StrPath) -> Self:
        """Undo `save`."""
        paused = saving.parse(_KIND, saving.read(path), cls._build, path)
        paused._path = Path(path).resolve()
        return paused

    def __repr__(self) -> str:
        return f"Paused(waiting for {[call.name for call in self.calls]})"

    # What follows is for the loop.

    def ticket(self, place: str, call: ToolCall) -> ToolCall:
        """Give a copy of a call, whose id names this run and its place in it."""
        return ToolCall(call.name, deepcopy(call.arguments), f"{self.id}:{place}")

    def decision(self, ticket: ToolCall) -> tuple[bool | None, str]:
        """Give whether exactly this call was approved, or None if nobody has said, and the reason."""
        approved, reason = self.decisions.get(self._key(ticket), (None, ""))
        return None if approved is None else approved is True, reason

    def sync(self) -> None:
        """Bring `calls` up to date, and the file if there is one."""
        self.calls = self._not_begun(self.calls)
        if self._path:
            saving.write(self._path, self.to_json())

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Be the only one to go on with this run."""
        with self._claimed(self._path):
            if self._path:
                self._catch_up(self._path)
            yield

    @contextmanager
    def _claimed(self, path: Path | None) -> Iterator[None]:
        import filelock

        busy = InputError(
            "This run is being resumed elsewhere, or by a stream that is still open. "
            "Wait for that to end, or close the stream."
        )
        with ExitStack() as held:
            if not self._busy.acquire(blocking=False):
                raise busy
            held.callback(self._busy.release)
            if path:
                try:
                    held.enter_context(filelock.FileLock(f"{path}.lock", blocking=False, thread_local=False))
                except filelock.Timeout:
                    raise busy from None
                except OSError as error:
                    raise InputError(f"{path} cannot be locked: {error.strerror}.") from None
            yield

    def _catch_up(self, path: Path) -> None:
        """Learn what others have done and decided since this copy was made."""
        if (stored := self.load(path)).id != self.id:
            raise InputError(f"{path} now holds another run. Nothing was changed.")
        ended = {place: own for place, own in self.journal.items() if _is_open(stored.journal.get(place))}
        denied = {key: said for key, said in stored.decisions.items() if said[0] is not True}
        self.journal = self.journal | stored.journal | ended
        self.decisions = stored.decisions | self.decisions | denied
        self.calls = self._not_begun({call.id: call for call in [*stored.calls, *self.calls]}.values())

    def _not_begun(self, calls: Iterable[ToolCall]) -> list[ToolCall]:
        return [call for call in calls if call.id.partition(":")[2] not in self.journal]

    def _decide(self, call: ToolCall, approved: bool, reason: str) -> None:
        if not isinstance(call, ToolCall) or all(call.id != own.id for own in self.calls):
            raise InputError(
                f"{call!r:.80} is not one of this run's calls that wait. Decide on an item of `calls`."
            )
        if approved and self.decision(call)[0] is False:
            raise InputError(f"This call of {call.name} was denied, which is final. Start a new run.")
        self.decisions[self._key(call)] = [approved, reason]

    def _key(self, ticket: ToolCall) -> str:
        return digest([asdict(ticket), self.agent, self.question, self.sources])

    @classmethod
    def _build(cls, data: dict[str, Any]) -> Self:
        paused = cls(data["question"], data["sources"], list(data["turns"]), dict(data["agent"]), data["id"])
        paused.calls = [ToolCall(**call) for call in data["calls"]]
        paused.journal = dict(data["journal"])
        paused.decisions = {key: [approved, reason] for key, (approved, reason) in data["decisions"].items()}
        return paused


def _is_open(entry: object) -> bool:
    """Say whether an entry of a journal is a call that began and did not end."""
    match entry:
        case {"result": {"seen": None}}:
            return True
    return False


def digest(data: object) -> str:
    """Give a short text that differs whenever JSON data does. 1, 1.0 and true are three things."""
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=repr).encode()).hexdigest()

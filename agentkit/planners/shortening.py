"""Making messages fit, by the mildest means that will do: folding, then excerpts, then a summary."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Literal

from agentkit.knowledge.excerpts import GAP, asking, excerpt, fold
from agentkit.models.protocol import Message
from agentkit.planners import history
from agentkit.planners.prompting import prompt

_LEAST = 200  # Tokens, about five sentences. With less for each message, old turns are summarised instead.
_FILL = 0.8  # Leaving room lets the next requests add to this one, which a prompt cache can then serve.
_QUOTE = 40  # Characters. A shorter exact text, such as "3", turns up inside others by chance.
_SUMMARY = 0.2  # Its share of the room.


@dataclass(slots=True)
class _Piece:
    text: str
    kind: Literal["fixed", "exact", "free"]


@dataclass(slots=True)
class Shortener:
    """Shortens requests. `exact` texts and the evidence lines with `exact_ids` go whole or not at all."""

    question: str
    exact: Collection[str]
    exact_ids: Collection[str]
    count: Callable[[str], int]
    size: Callable[[Message], int]

    def shorten(
        self, messages: Sequence[Message], room: int, *, more_to_come: bool
    ) -> tuple[list[Message], list[str]]:
        """Give messages that fit, or else the smallest there can be, and the names of the means used."""
        fill, route = _FILL if more_to_come else 1, []
        split, folded = self._folded(messages)
        if self._total(messages, split) > room and (old := self._old(messages, split, int(room * fill))):
            told = [
                (messages[at], "".join(p.text for p in split[at] if p.kind != "exact")) for at in sorted(old)
            ]
            omitted = any(piece.kind == "exact" for at in old for piece in split[at])
            summary = history.summary(told, " ".join(asking(self.question)), int(room * _SUMMARY), self.count)
            messages = [message for at, message in enumerate(messages) if at not in old]
            split, folded = self._folded(messages)  # Anew, so that nothing points at a turn that is gone.
            split[history.current(messages)].insert(
                0, _Piece(summary + "\n" + (prompt("left_out") + "\n") * omitted, "fixed")
            )
            route += ["summarised", "omitted"][: 1 + omitted]
        if self._total(messages, split) > room:
            route += self._excerpt(messages, split, room, fill)
        return _rebuilt(messages, split), list(dict.fromkeys(["folded"] * folded + route))

    def _total(self, messages: Sequence[Message], split: list[list[_Piece]]) -> int:
        return sum(map(self.size, _rebuilt(messages, split)))

    def _folded(self, messages: Sequence[Message]) -> tuple[list[list[_Piece]], bool]:
        split, folded = [self._pieces(message) for message in messages], False
        seen: set[str] = set()
        for piece in chain.from_iterable(split):
            if piece.kind == "free" and (text := fold(piece.text, seen)) != piece.text:
                piece.text, folded = text, True
        return split, folded

    def _pieces(self, message: Message) -> list[_Piece]:
        text = message.text
        if message.role == "system" or message.reasoning:  # A provider signs a turn that has reasoning.
            return [_Piece(text, "fixed")]
        if text in self.exact:
            return [_Piece(text, "exact")]
        patterns = {
            "fixed": [r"</?evidence>\n?", r"<result>\n|\n</result>\n?", r"^Likely answer: .{0,1000}\n"],
            "exact": [
                re.escape(t)
                for t in sorted(self.exact, key=len, reverse=True)
                if len(t) >= _QUOTE and t in text
            ],
        }
        patterns["exact"] += [rf"^\[{id}\] .*" for id in self.exact_ids]
        if message.role == "user":
            patterns["fixed"] += [rf"(?:^Question: )?{re.escape(part)}\s*" for part in asking(self.question)]
        pieces, at = [], 0
        either = "|".join(f"(?P<{kind}>{'|'.join(own)})" for kind, own in patterns.items() if own)
        for found in re.finditer(either, text, re.MULTILINE):
            pieces.append(_Piece(text[at : found.start()], "free"))
            pieces.append(_Piece(found[0], "fixed" if found.lastgroup == "fixed" else "exact"))
            at = found.end()
        pieces.append(_Piece(text[at:], "free"))
        for piece, following in pairwise([*pieces, _Piece("", "fixed")]):
            if piece.kind == "free" and following.kind == "exact" and len(piece.text) < _LEAST:
                piece.kind = "fixed"  # Its id and title.
        return [piece for piece in pieces if piece.text]

    def _old(self, messages: Sequence[Message], split: list[list[_Piece]], room: int) -> set[int]:
        """Give the oldest turns, as many as must go for the others to say something."""
        turns = history.old_turns(messages)
        latest = max(chain.from_iterable(turns), default=0)

        def least(at: int) -> int:
            free = sum(self.count(piece.text) for piece in split[at] if piece.kind == "free")
            (message,) = _rebuilt([messages[at]], [split[at]])
            return self.size(message) - max(0, free - (max(room // 4, _LEAST) if at > latest else _LEAST))

        needs = list(map(least, range(len(messages))))
        excess, old = sum(needs) - room, set[int]()
        if excess > 0:
            excess += int(room * _SUMMARY)
        for turn in turns:
            if excess > 0:
                old.update(turn)
                excess -= sum(needs[at] for at in turn)
        return old if sum(needs[at] for at in old) > room * _SUMMARY else set()

    def _excerpt(
        self, messages: Sequence[Message], split: list[list[_Piece]], room: int, fill: float
    ) -> list[str]:
        """Give exact pieces their room, newest first, and share the rest evenly among the others."""
        pieces = list(chain.from_iterable(split))
        exact = [(piece, piece.text) for piece in pieces if piece.kind == "exact"]
        free = [(p, p.text) for p in pieces if p.kind == "free" and self.count(p.text) > self.count(GAP) + 2]
        for piece, text in exact:
            piece.text = min(text, prompt("left_out"), key=self.count)
        for piece, _ in free:
            piece.text = f"{GAP}\n"
        spare = room - self._total(messages, split)
        for piece, text in reversed(exact):
            if (cost := self.count(text) - self.count(piece.text)) <= max(spare, 0):
                piece.text, spare = text, spare - cost
        spare, question = int(max(spare, 0) * fill), " ".join(asking(self.question))
        for done, (piece, text) in enumerate(sorted(free, key=lambda pair: self.count(pair[1]))):
            held = self.count(piece.text)
            share = held + spare // (len(free) - done)
            if self.count(text) <= share:
                piece.text = text
            else:
                piece.text = (excerpt(text, question, share - 1, self.count) or GAP) + "\n"
            spare -= self.count(piece.text) - held
        means = {"excerpted": free, "omitted": exact}
        return [name for name, own in means.items() if any(piece.text != text for piece, text in own)]


def _rebuilt(messages: Sequence[Message], split: list[list[_Piece]]) -> list[Message]:
    return [replace(m, text="".join(p.text for p in own)) for m, own in zip(messages, split, strict=True)]

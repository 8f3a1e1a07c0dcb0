"""Reasoning that a server left in the text, between think tags."""

from typing import Literal

from agentkit.models.protocol import Delta

OPEN, CLOSE = "<think>", "</think>"


class ThinkTags:
    """Parts a reply's text from its reasoning, however the pieces fall.

    Only a tag at the very start opens reasoning. Some chat templates write that tag into the prompt, so a
    closing tag with no opening one also ends reasoning. By then it has been streamed as text, unless the
    model is known to begin `inside`.

    Attributes:
        lone_close: Whether to take such a closing tag for one.
        closed_alone: Whether there was one.
    """

    def __init__(self, *, inside: bool = False, lone_close: bool = True) -> None:
        self.lone_close, self.closed_alone = lone_close, False
        self._inside, self._opened = inside, False
        self._state: Literal["start", "reasoning", "gap", "text"] = "start"
        self._held = ""
        self._pieces: list[str] = []

    @property
    def text(self) -> str:
        """The reply without its reasoning, once `end` has been called."""
        return "".join(self._pieces)

    def feed(self, piece: str) -> list[Delta]:
        """Give what can be shown of the next piece. What may be the start of a tag is held back."""
        if self._state == "text" and not self._held and "<" not in piece:
            self._pieces.append(piece)
            return [Delta(piece)]
        piece, self._held = self._held + piece, ""
        if self._state == "start":
            if (begun := piece.lstrip()).startswith(OPEN):
                piece, self._opened = begun.removeprefix(OPEN), True
            elif OPEN.startswith(begun):
                self._held = piece
                return []
            self._state = "reasoning" if self._opened or (self._inside and self.lone_close) else "text"
        if self._state == "gap" and (piece := piece.lstrip()):
            self._state = "text"
        if self._state == "reasoning" or self.lone_close:
            return self._until_close(piece)
        return self._give(piece)

    def end(self) -> list[Delta]:
        """Give what was held back."""
        deltas = self._give(self._held)
        if self._state == "reasoning":
            if self._opened:
                self._pieces.clear()
            elif self.text:  # The model did not think this time.
                deltas.append(Delta(self.text))
        return deltas

    def _until_close(self, piece: str) -> list[Delta]:
        before, closed, after = piece.partition(CLOSE)
        if self._state == "text" and OPEN in before:  # The reply speaks of the tags.
            self.lone_close = False
            return self._give(piece)
        if closed:
            self._state = "reasoning"
            deltas = self._give(before)
            self._pieces.clear()
            self._state, self.lone_close, self.closed_alone = "gap", False, not self._opened
            return deltas + self.feed(after)
        if (start := piece.rfind("<")) >= 0 and any(tag.startswith(piece[start:]) for tag in (OPEN, CLOSE)):
            piece, self._held = piece[:start], piece[start:]
        return self._give(piece)

    def _give(self, piece: str) -> list[Delta]:
        self._pieces.append(piece)
        return [Delta(piece, self._state == "reasoning")] if piece else []

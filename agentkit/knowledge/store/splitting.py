"""Cutting a document into passages that fit the encoder's window."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise, takewhile
from math import ceil
from typing import NamedTuple

from agentkit.knowledge.store.outline import Block, outline

_WINDOW = 256  # Tokens. One vector for a longer text blurs its details, whatever the encoder can take.
_LEAST_WINDOW = 16  # Below this there is no room for a title beside the text.
_WIDEST = 8  # Characters to a token at most. Prose has 4 or 5; blanks and unknown words have no bound.
_TINY = 1 / 8  # Of the window: a sentence or two, which is too little to stand alone.
_FILL = 0.9  # Of the room, aimed at so that a cut can move to the end of a paragraph.
# What a cut costs, in the share of a passage that it is worth moving by to avoid it.
_SECTION, _PARAGRAPH, _LINE_END, _SENTENCE_END, _INSIDE, _SCRAP, _AFTER_HEADING = (
    0,
    0.1,
    0.25,
    0.35,
    0.7,
    1,
    9,
)

_STOPS = "。！？｡।॥؟۔։።፧။។།"
_CLOSERS = r"""["'”’»)\]」』）*_]*+"""
# A full stop ends no sentence after an initial or a short title, or before a small letter.
SENTENCE_END = re.compile(
    rf"[.!?…](?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)(?<!\.[a-z]\.){_CLOSERS}\s++(?![a-z])|[{_STOPS}]++{_CLOSERS}\s*+"
)
_LESSER_ENDS = [re.compile(mark) for mark in (r"\n\s*\n", r"\n", r"[.!?]\s", r"[;:,]\s|[；，、،]", r"\s")]
_TOKEN = re.compile(r"[A-Z]?[a-z]{1,6}|[A-Z]{1,2}|\d{1,2}|[\u0370-\u06ff]{1,2}|\S")


class Piece(NamedTuple):
    """A passage and where it lies. `place` is its title and headings, parted by tabs."""

    place: str
    text: str
    start: int
    page: int | None


class _Unit(NamedTuple):
    """A sentence, row, heading or code block, which is not cut."""

    start: int
    end: int
    size: int
    cost: float  # Of a cut before it.
    block: Block


def estimate(text: str) -> int:
    """Count tokens with no tokenizer, erring upwards."""
    return len(_TOKEN.findall(text)) + 2


class Splitter:
    """Splits for one encoder, by its `window` and `count_tokens` where it has them."""

    def __init__(self, encoder: object = None) -> None:
        self._encoder = encoder
        self._count: Callable[[str], int] = getattr(encoder, "count_tokens", None) or estimate

    @cached_property
    def window(self) -> int:
        """The most tokens in a passage, with its title and headings."""
        return max(_LEAST_WINDOW, min(getattr(self._encoder, "window", None) or _WINDOW, _WINDOW))

    @cached_property
    def _marks(self) -> int:
        return self._count("")

    def split(self, text: str, title: str = "") -> Iterator[Piece]:
        """Give passages that, joined, are the text. Only those that would be blank are left out."""
        title = self._clip(" ".join(title.split()))
        blocks = list(outline(text))
        paged = "\f" in text
        if blocks and blocks[0].page == blocks[-1].page and len(text) <= _WIDEST * self.window:
            place = self._place(title, _shared(blocks))
            if self._count(f"{place}\n{text}") <= self.window:
                yield Piece(place, text, 0, blocks[0].page if paged else None)
                return
        places = {path: self._place(title, path) for path in set(map(_path, blocks))}
        rooms = {path: self.window - self._count(f"{place}\n") for path, place in places.items()}
        for run in self._runs(list(self._sections(text, blocks, rooms))):
            for units in self._divide(run, rooms):
                own = [unit.block for unit in units]
                if (path := _shared(own) + _columns(own[0])) not in places:
                    places[path] = self._place(title, path)
                if (body := text[units[0].start : units[-1].end]).strip():
                    yield Piece(places[path], body, units[0].start, own[-1].page if paged else None)

    def _size(self, text: str) -> int:
        # The extra token is for the seam, since joined texts may count more than their sum.
        return max(self._count(text) - self._marks, len(text) // _WIDEST) + 1

    def _clip(self, name: str) -> str:
        """Shorten a title or heading to a quarter of the window."""
        most = self.window // 4
        name = name[: _WIDEST * most]
        while len(name) > most and self._size(name) > most:
            name = name[: len(name) * 7 // 8]
            name = name.rpartition(" ")[0] or name
        return name.rstrip()

    def _place(self, title: str, path: Sequence[str]) -> str:
        """Join a title and headings, leaving out outer headings that would take over half the window."""
        names = list(map(self._clip, path))
        # A page's title is often its top heading and then the name of its site.
        if names and re.match(rf"{re.escape(names[0].casefold())}($| [-–—|·] )", title.casefold()):
            del names[0]
        while names and self._count("\t".join([title, *names])) > self.window // 2:
            del names[0]
        return "\t".join([title, *names])

    def _sections(
        self, text: str, blocks: list[Block], rooms: dict[tuple[str, ...], int]
    ) -> Iterator[list[_Unit]]:
        """Give the units from each heading or page to the next. A heading stays with what follows it."""
        units: list[_Unit] = []
        lead = 0  # The size of the headings just before.
        for block, end in zip(blocks, [*(block.start for block in blocks[1:]), len(text)], strict=False):
            cost = _AFTER_HEADING if lead else _PARAGRAPH if block.spaced else _LINE_END
            if units and not lead and _opens_section(block, units[-1].block):
                yield units
                units, cost = [], _SECTION
            elif block.columns and not units[-1].block.columns:
                cost = _AFTER_HEADING  # A table's header stays with what follows it too.
            elif units and text[units[-1].start : block.start].rstrip().endswith(":"):
                cost = max(cost, _INSIDE)  # It introduces this block.
            ends = SENTENCE_END.finditer(text, block.start, end) if block.kind == "prose" else ()
            room = rooms[_path(block)]
            for span in pairwise([block.start, *(at.end() for at in ends if at.end() < end), end]):
                for start, stop, size in self._fit(text, *span, max(room - lead, room // 2)):
                    units.append(_Unit(start, stop, size, cost, block))
                    cost, lead = _INSIDE, lead + size if block.kind == "heading" else 0
                cost = _SENTENCE_END
        if units:
            yield units

    def _fit(self, text: str, start: int, end: int, room: int) -> Iterator[tuple[int, int, int]]:
        """Give a span and its size; or, if it is too large, parts small enough to be shared out evenly."""
        length = end - start
        size = self._size(text[start:end]) if length <= _WIDEST * room else 0
        if 0 < size <= room or length == 1:
            yield start, end, size
            return
        step = max(1, length * room // (3 * size) if size else room)
        while start < end:
            stop = min(start + step, end)
            if stop < end:
                found = (at for mark in _LESSER_ENDS for at in [*mark.finditer(text, start + 1, stop)][-1:])
                stop = next((at.end() for at in found), stop)
            yield from self._fit(text, start, stop, room)
            start = stop

    def _runs(self, sections: list[list[_Unit]]) -> Iterator[list[_Unit]]:
        """Join each tiny section to the neighbour on its page that it is more closely related to."""
        tiny = _TINY * self.window
        for _, group in groupby(sections, lambda section: section[-1].block.page):
            run, *rest = group
            for number, section in enumerate(rest, 1):
                own = section[-1].block
                backwards = number == len(rest) or len(_shared([own, run[-1].block])) > len(
                    _shared([own, rest[number][-1].block])
                )
                if _is_under(run, tiny) or (backwards and _is_under(section, tiny)):
                    run += section
                else:
                    yield run
                    run = section
            yield run

    def _divide(self, run: list[_Unit], rooms: dict[tuple[str, ...], int]) -> Iterator[list[_Unit]]:
        """Cut a run into as few passages as fit, of about one size, at the most natural places."""
        room = min(rooms[_path(unit.block)] for unit in run)
        first, left = 0, sum(unit.size for unit in run)
        while left > room and first < len(run) - 1:
            target = left / ceil(left / (_FILL * room))
            cuts: list[tuple[float, int, int]] = []
            size = 0
            for at in range(first + 1, len(run)):
                size += run[at - 1].size
                if cuts and size > room:
                    break
                scrap = _SCRAP * (min(size, left - size) < _TINY * self.window)
                cuts.append((run[at].cost + scrap + abs(size - target) / room, at, size))
            _, at, size = min(cuts)
            yield run[first:at]
            first, left = at, left - size
        yield run[first:]


def _columns(block: Block) -> tuple[str, ...]:
    """Give the innermost heading of a passage that starts inside a table, and so lacks its header."""
    return (block.columns,) if block.columns else ()


def _path(block: Block) -> tuple[str, ...]:
    return block.headings + _columns(block)


def _opens_section(block: Block, last: Block) -> bool:
    return block.kind == "heading" or (block.headings, block.page) != (last.headings, last.page)


def _is_under(units: list[_Unit], size: float) -> bool:
    return len(units) < size and sum(unit.size for unit in units) < size


def _shared(blocks: list[Block]) -> tuple[str, ...]:
    """Give the headings that the text of all these blocks lies under."""
    paths = [block.headings for block in blocks if block.kind != "heading"] or [blocks[0].headings]
    levels = takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))
    return tuple(names[0] for names in levels)

"""A column's type, decided from all of its cells."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

from agentkit.knowledge.formats.tables import cells, labels
from agentkit.knowledge.formats.tables.cells import BOOLEAN, DATE, MISSING, NUMBER, PADDED, TEXT, TIME
from agentkit.knowledge.formats.tables.sheet import Place
from agentkit.knowledge.records import Literal, Value

LONGEST_NAME = 100  # Characters. Longer text is a value, and is not embedded.
_SENTENCE = 60  # A column whose cells are longer than this on average holds remarks, not names.
_REPEATS = 0.1  # Real code columns have a few duplicates.
_CODE = re.compile(r"[A-Z]{1,5}|[A-Z0-9]+([-_./][A-Z0-9]+)+|[^\s\d]*\d\S*|[^\s@]+@\S+|\w+://\S+|[-+()\d .]+")
_SPELLED_OUT = frozenset(
    ["zip", "zipcode", "postcode", "postal", "phone", "telephone", "mobile", "fax", "isbn", "version"]
)
_DAY_COUNT = re.compile(r"(.*\b(date|dob|birthday|born)\b.*|\w+ed( at| on)?)=[2-5]\d{4}")  # 1954 to 2064.
_CHOICES = {NUMBER: ("decimal", (".", ",")), DATE: ("dates", ("dmy", "mdy"))}


class Column:
    """What has been seen in a column. After `decide` and `settle`, it converts cells."""

    def __init__(self, label: str) -> None:
        self.label, self.words = label, labels.words(label)
        self.kind = TEXT
        self.count = self.length = 0
        self.kinds: Counter[str] = Counter()
        self.examples: dict[str, tuple[int, object]] = {}  # The first line and cell of each kind.
        self.units: set[str] = set()
        self.many = False  # Whether a cell holds a list.
        self.literal = False  # Whether its text names nothing.
        self._codes = self._repeats = 0
        self._seen: set[int] | None = set()
        self._fractions = [False, False]
        self._proven: set[tuple[str, int]] = set()  # Conventions that some cell needs.
        self._doubts: dict[str, tuple[int, object]] = {}
        self._convention = 0

    def see(self, cell: object, line: int) -> None:
        """Take note of a cell that is not empty."""
        kind, (first, second), unit = cells.read(cell)
        self.count += 1
        self.kinds[kind] += 1
        if kind not in self.examples:
            self.examples[kind] = line, cell
        if kind in (NUMBER, DATE):
            self._see_meanings(kind, first, second, (line, cell))
            if kind == NUMBER and len(self.units) < 2:
                self.units.add(unit)
        if isinstance(cell, str):
            self.length += len(cell)
            self._codes += len(cell) <= LONGEST_NAME and bool(_CODE.fullmatch(cell))
        if self._seen is not None:
            # By text, because Python hashes -1 and -2 alike.
            mark = hash(cells.spelling(first if kind == NUMBER and first is not None else cell))
            self._repeats += mark in self._seen
            self._seen.add(mark)
            if self._repeats > 100 + _REPEATS * self.count:
                self._seen = None

    @property
    def unique(self) -> bool:
        """Whether no value comes twice."""
        return not self._repeats

    @property
    def nearly_unique(self) -> bool:
        """Whether few values come twice."""
        return self._seen is not None and self._repeats <= _REPEATS * self.count

    @property
    def coded(self) -> bool:
        """Whether it holds codes, such as `KAUS`, `C-17` or e-mail addresses."""
        return self.kind == TEXT and 2 * self._codes > self.count

    @property
    def whole(self) -> bool:
        """Whether it holds integers."""
        return self.kind == NUMBER and not self._fractions[self._convention] and not any(self.units)

    @property
    def wordy(self) -> bool:
        """Whether it holds sentences."""
        return self.length > _SENTENCE * self.count

    @property
    def strays(self) -> int:
        """The number of cells that are not of the column's kind, and so stay as typed."""
        return 0 if self.kind == TEXT else self.count - self.kinds[self.kind]

    def decide(self, as_text: bool = False) -> None:
        """Choose the kind that most cells have, unless that could spoil a code."""
        stated = self.count - self.kinds[MISSING]
        kind = max((NUMBER, DATE, TIME, BOOLEAN), key=self.kinds.__getitem__)
        fits = 2 * self.kinds[kind] > stated
        if kind == NUMBER:
            last = self.words[-1] if self.words else ""
            identifies = last in labels.ID_WORDS
            inexact = NUMBER in self._doubts or (identifies and self._fractions[0] and last != "number")
            spoils = self.kinds[PADDED] or len(self.units) > 1 or last in _SPELLED_OUT
            fits &= not spoils and not (identifies and (inexact or self.kinds[kind] < stated))
        elif kind == BOOLEAN:  # NO alone is Norway.
            fits = (
                fits
                and self.kinds[kind] == stated
                and (self.examples[kind][1], self.length) != ("NO", 2 * self.count)
            )
        self.kind = kind if fits and not as_text else TEXT
        self.literal = self.coded or self.wordy

    def settle(self, others: Collection["Column"], place: Place) -> None:
        """Choose a convention: the user's, the one that this column proves, or the one that the others do."""
        if self.kind not in _CHOICES:
            return
        option, choices = _CHOICES[self.kind]
        if chosen := getattr(place.options, option):
            self._convention = choices.index(chosen)
            return
        own = {way for kind, way in self._proven if kind == self.kind}
        ways = own or {way for c in others for kind, way in c._proven if kind == c.kind == self.kind}
        if len(ways) != 1 and self.kind in self._doubts:
            line, cell = self._doubts[self.kind]
            first, second = cells.read(cell).meanings
            fixes = " or ".join(f'table={{"{option}": "{choice}"}}' for choice in choices)
            raise place.error(
                f"{cell!r} in {self.label!r} may be {first} or {second}. Say which with {fixes}.", line
            )
        self._convention = min(ways, default=0)

    def convert(self, cell: object) -> Value:
        """Give a cell's value."""
        if self.kind != TEXT:
            kind, meanings, _ = cells.read(cell)
            if kind != self.kind:
                return Literal(cells.spelling(cell))
            value: Any = meanings[self._convention]
            if value is None:
                return meanings[1 - self._convention]  # type: ignore[no-any-return]
            if self._fractions[self._convention]:
                return float(value) if type(value) is int and abs(value) < 2**53 else value
            return int(value) if kind == NUMBER else value.date() if isinstance(value, datetime) else value
        text = cells.spelling(cell)
        return Literal(text) if self.literal or type(cell) is Literal or len(text) > LONGEST_NAME else text

    def remark(self, unit: str) -> str | None:
        """Say what may surprise: numbers or dates that were kept as text, or dates that became numbers."""
        if self.whole and _DAY_COUNT.fullmatch(f"{' '.join(self.words)}={self.examples[NUMBER][1]}"):
            return f"{self.label} may hold a spreadsheet's day numbers; if so, save it with a date format"
        typed = max(self.kinds[NUMBER], self.kinds[DATE])
        odd = [example for kind, example in self.examples.items() if kind not in (self.kind, NUMBER, DATE)]
        if self.kind == TEXT and len(self.units) > 1 and 2 * typed > self.count:
            return f"{self.label} is text, because its units differ"
        if not odd or not (self.strays or (2 * typed >= self.count and not self.kinds[PADDED])):
            return None
        line, cell = min(odd, key=lambda example: example[0])
        what = f"keeps {self.strays:,} of {self.count:,} values as text" if self.strays else "is text"
        return f"{self.label} {what} ({unit} {line}: {cell!r:.40})"

    def _see_meanings(self, kind: str, first: object, second: object, where: tuple[int, object]) -> None:
        if first is None or second is None:
            self._proven.add((kind, int(first is None)))
            first = second = second if first is None else first
        elif first != second:
            self._doubts.setdefault(kind, where)
        self._fractions[0] |= not cells.is_whole(first)
        self._fractions[1] |= not cells.is_whole(second)


def survey(
    place: Place, rows: Iterable[tuple[int, dict[str, Any]]], text: Collection[str] = ()
) -> dict[str, Column]:
    """Type the columns that hold the properties of edges."""
    found: dict[str, Column] = {}
    for line, row in rows:
        for label, held in row.items():
            for cell in items(held):
                (found.get(label) or found.setdefault(label, Column(label))).see(cell, line)
    for column in found.values():
        column.decide(
            as_text=column.label in text
            or bool(labels.find(column.label, place.options.text))
            or any(column.units)
        )
    for column in found.values():
        column.settle(found.values(), place)
    return found


def properties(row: dict[str, Any], columns: dict[str, Column]) -> dict[str, Any]:
    """Give the properties of one edge."""
    found: dict[str, Any] = {}
    for label, held in row.items():
        if own := [
            str(value) if isinstance(value := columns[label].convert(cell), str) else value
            for cell in items(held)
        ]:
            found[label] = own if type(held) is list else own[0]
    return found


def items(held: Any) -> list[Any]:
    """Give the values in a cell: none, one or a list."""
    return held if type(held) is list else [] if held is None else [held]

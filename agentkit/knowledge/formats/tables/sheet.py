"""Rows of cells from any source, and finding the table among them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile, islice
from typing import Any

from agentkit.errors import InputError
from agentkit.knowledge.formats.input import Input
from agentkit.knowledge.formats.options import Options, tables_in
from agentkit.knowledge.formats.tables import cells, labels
from agentkit.knowledge.formats.tables.cells import BOOLEAN, DATE, NUMBER

Row = tuple[int, list[Any]]
"""A line's number, and its cells."""

SAMPLE = 200  # Rows that decide a layout.
_TOTAL = re.compile(r"((grand )?totals?|sum)\s*:?", re.IGNORECASE)
_YEAR = re.compile(r"(1[5-9]|2[01])\d\d")


@dataclass(frozen=True)
class Place:
    """Where a table lies, for its options and for messages.

    Attributes:
        label: The name of the file, the sheet or the JSON key that holds it.
        part: The sheet, if the file has several.
        unit: What its rows are numbered as: `line`, `row` or `item`.
        nested: Whether it lies inside the rows of another table.
    """

    given: Input
    label: str
    part: str = ""
    unit: str = "line"
    nested: bool = False

    @cached_property
    def options(self) -> Options:
        """What the user said about it."""
        table, outer = self.given.table, (self.given.name, self.given.stem, self.part)
        if named := {name.casefold() for name in tables_in(table)} & {
            self.part.casefold(),
            self.label.casefold(),
        }:
            # So that a misspelt name can be reported.
            self.given.details["named"] = sorted({*named, *self.given.details.get("named", ())})
        if self.nested:  # The outer table's columns are not this one's, but its spelling is.
            spelling = Options.of(table, *outer).model_dump(include={"dates", "decimal"})
            return Options.of(spelling | {name: table[name] for name in tables_in(table)}, self.label)
        return Options.of(table, *outer, self.label)

    def __str__(self) -> str:
        return f"{self.given.name}, sheet {self.part}" if self.part else self.given.name

    def error(self, cause: str, line: int = 0) -> InputError:
        """Make an error that names the place."""
        return InputError(f"{self}, {self.unit} {line}: {cause}" if line else f"{self}: {cause}")

    def note(self, text: str) -> None:
        """Report something, once however often the rows are read."""
        if (note := f"{self}: {text}") not in self.given.notes:
            self.given.notes.append(note)


@dataclass(frozen=True)
class Sheet:
    """Rows that can be read again from the start. Empty rows are left out.

    `delimited` rows come from text, where a row with too many or too few cells is a fault.
    """

    place: Place
    rows: Callable[[], Iterator[Row]]
    delimited: bool = False

    @cached_property
    def opening(self) -> list[Row]:
        """The first rows, with clean cells."""
        return [(line, list(map(cells.clean, row))) for line, row in islice(self.rows(), SAMPLE)]

    def from_header(self) -> "Sheet":
        """Leave out the titles and remarks above the table."""
        if not self.opening or self.place.options.header == 0:
            return self
        start = self.place.options.header or _first_full(self.opening)
        if start > self.opening[-1][0] and not any(line >= start for line, _ in self.rows()):
            raise self.place.error(f"ends before {self.place.unit} {start}, where its header should be.")
        if not (above := [row for line, row in self.opening if line < start]):
            return self
        shown = " / ".join(" ".join(str(cell) for cell in row if cell is not None) for row in above)
        self.place.note(f"skipped what is above {self.place.unit} {start}: {shown!r:.80}.")
        return replace(self, rows=lambda: dropwhile(lambda row: row[0] < start, self.rows()))

    def body(self, width: int) -> Iterator[Row]:
        """Give the rows below the header, each with `width` clean cells."""
        rows = self.rows()
        header = next(rows)[1] if self.place.options.header != 0 else None
        least = extent(self.opening[0][1])
        for line, row in rows:
            found = list(map(cells.clean, row))
            if len(found) != width:
                if self.delimited and (extent(found) > width or len(found) < least):
                    fix = (
                        "Quote cells that hold the separator."
                        if len(found) > width
                        else "Is the row cut short?"
                    )
                    raise self.place.error(
                        f"{len(found)} cell{'s' * (len(found) > 1)}, but the header has {least}. {fix}", line
                    )
                found += [None] * (width - len(found))
            if row != header:  # Files that were joined repeat it.
                yield line, found

    def records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Give each row of data by its columns' labels."""
        names = self._labels()
        rows = self.body(len(names))
        if self._has_units():
            self.place.note(f"skipped {self.place.unit} {next(rows)[0]}, which holds units.")
        held = next(rows, None)
        while held:
            (line, row), held = held, next(rows, None)
            if not held and self._is_total(row):
                self.place.note(f"skipped {self.place.unit} {line}, which holds totals.")
                return
            names += [f"column {at + 1}" for at in range(len(names), len(row))]
            yield line, dict(zip(names, row, strict=False))

    def _labels(self) -> list[str]:
        line, header = self.opening[0]
        if self.place.options.header == 0:
            header = [None] * len(header)
        elif self.place.options.header is None and (value := _datum(header, self.opening[1:])) is not None:
            raise self.place.error(
                f"{value!r} looks like data, not the name of a column. Add a header, or say where it is "
                f'with table={{"header": {line}}}, or that there is none with table={{"header": 0}}.',
                line,
            )
        return labels.distinct(
            f"column {at}" if cell is None else labels.relation_of(cells.spelling(cell))
            for at, cell in enumerate(header, 1)
        )

    def _has_units(self) -> bool:
        """Say whether the first row holds only short text, and only above numbers."""
        if len(self.opening) < 3 or self.place.options.header == 0:
            return False
        (_, first), *rest = self.opening[1:]
        filled = {at: cell for at, cell in enumerate(first) if cell is not None}
        return bool(filled) and all(
            _kind(cell) != NUMBER
            and len(str(cell)) <= 12
            and all(_kind(row[at]) == NUMBER for _, row in rest[:5] if at < len(row))
            for at, cell in filled.items()
        )

    def _is_total(self, last: list[Any]) -> bool:
        """Say whether the last row adds up the others. A firm may be called Total."""
        if not any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in last):
            return False
        sums: Counter[tuple[int, int]] = Counter()
        for _, row in self.body(len(last)):
            sums.update(_numbers(row))
        return any(abs(sums[key] - 2 * total) <= abs(total) / 1000 for key, total in _numbers(last).items())


def extent(row: list[Any]) -> int:
    """Count a clean row's cells up to the last that is filled."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1] is not None), 0)


def _first_full(rows: list[Row]) -> int:
    """Give the first line that spans the table. Titles are shorter, and headings of groups have gaps."""
    extents = Counter(extent(row) for _, row in rows)
    usual = max(extents, key=lambda size: (size > 1 and extents[size] > 1, extents[size], size))
    margin = min(next((at for at, cell in enumerate(row) if cell is not None), len(row)) for _, row in rows)
    for (line, row), (_, below) in zip(rows, [*rows[1:], (0, [])], strict=True):
        size = extent(row) - margin
        names = len({str(cell) for cell in row if cell is not None})
        spans = extent(row) >= usual or (names == size and 3 <= size >= 0.75 * (usual - margin))
        # A header that is too short still lies right above the data.
        spans |= size > max(1, (usual - margin) / 2) and _datum(below, rows[-1:]) is not None
        gapless = (
            None not in row[margin + 1 : extent(row)]
        )  # A DataFrame's index leaves the first cell empty.
        if spans and (3 * names > 2 * size or (gapless and 2 * names >= size + (row[margin] is not None))):
            return line
    return rows[0][0]


def _kind(cell: object) -> str | None:
    return None if cell is None else cells.read(cell).kind


def _datum(header: list[Any], rows: list[Row]) -> object:
    """Give a cell that shows the first row to be data. Columns may be named by years, or numbered."""
    numbered = [cells.spelling(cell) for cell in header] == list(map(str, range(len(header))))
    for at, cell in enumerate(header):
        kind = _kind(cell)
        below = {_kind(row[at]) for _, row in rows if at < len(row)} - {None}
        if (
            kind in (NUMBER, DATE, BOOLEAN)
            and below == {kind}
            and not (numbered or _YEAR.fullmatch(cells.spelling(cell)))
        ):
            return cell
    return None


def _numbers(row: list[Any]) -> dict[tuple[int, int], Any]:
    return {
        (at, way): float(value)
        for at, cell in enumerate(row)
        if _kind(cell) == NUMBER
        for way, value in enumerate(cells.read(cell).meanings)
        if value is not None
    }

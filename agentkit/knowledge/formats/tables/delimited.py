"""Rows from text with separators."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from agentkit.knowledge.formats.input import MAX_CELL, Input
from agentkit.knowledge.formats.tables.sheet import SAMPLE, Place, Row, Sheet

csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))


def separator(given: Input) -> tuple[str, list[list[str]]]:
    """Give the separator that cuts the largest share of the opening rows to one width, and those rows."""
    with given.text(newline="") as file:
        lines = list(islice(filter(str.strip, file), SAMPLE))
    cuts = {mark: _cut(lines, mark) for mark in "\t|;,"}

    def evenness(mark: str) -> tuple[float, int]:
        widths = Counter(len(row) for row in cuts[mark])
        return max(
            ((count / widths.total(), width) for width, count in widths.items() if width > 1), default=(0, 0)
        )

    best = max(cuts, key=lambda mark: (evenness(mark)[0], mark == "\t", evenness(mark)[1]))
    # A column of names, some of them with a semicolon, is not two columns.
    if evenness(best)[0] < 0.5 and not any(len(row) > 1 for row in cuts[best][:1]):
        best = "," if given.suffix == ".csv" else "\t"
    return best, cuts[best]


def sheet(given: Input, mark: str) -> Sheet:
    """Give the rows of a file."""
    quoted = mark in ",;" or _is_quoted(given, mark)
    return Sheet(Place(given, given.stem), partial(_rows, given, mark, quoted), delimited=True)


def _cut(lines: list[str], mark: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # It is raised again, with its line, when the file is read.
        rows.extend(csv.reader(lines, delimiter=mark, skipinitialspace=True))
    return rows


def _is_quoted(given: Input, mark: str) -> bool:
    """Say whether quotes wrap cells. Between tabs and bars they are more often part of a name."""
    edge = re.escape(mark)
    needed = re.compile(rf'(^|{edge}) *"[^"]*(""|[,;{edge}]|$)|^"[^"]*"{edge}"')
    stray = re.compile(rf'(^|{edge}) *"([^"]|"")*+"[^{edge}\n]')
    with given.text() as file:
        quoted = False
        for line in file:
            if '"' in line:
                if stray.search(line):
                    return False
                quoted = quoted or bool(needed.search(line))
    return quoted


def _rows(given: Input, mark: str, quoted: bool) -> Iterator[Row]:
    with given.text(newline="") as file:
        reader = csv.reader(
            file,
            delimiter=mark,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        line = 1
        try:
            for row in reader:
                if (row and row[0].strip()) or "".join(row).strip():
                    yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            if "limit" in str(error):
                cause = f"a cell has more than {MAX_CELL:,} characters, or a quote is not closed."
            else:
                cause = 'a quote is not closed, or text follows it. Write a quote inside a cell as "".'
            raise given.error(cause, line) from error

"""Triples from a delimited text file."""

import csv
from collections.abc import Iterator
from itertools import chain, islice

from agentkit.knowledge.formats.input import Input

_HEADERS = ({"subject", "head", "source"}, {"relation", "predicate"}, {"object", "tail", "target"})


def read(given: Input) -> Iterator[tuple[str, ...]]:
    """Give each line's subject, relation and object."""
    path = given.path
    assert path
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            opening = list(islice(file, 100))
            delimiter = max(
                "\t|;,", key=lambda mark: sum(len(row) == 3 for row in csv.reader(opening, delimiter=mark))
            )
            quoting = csv.QUOTE_NONE if delimiter in "\t|" else csv.QUOTE_MINIMAL
            rows = csv.reader(chain(opening, file), delimiter=delimiter, quoting=quoting, strict=True)  # type: ignore[arg-type]
            for number, row in enumerate(filter(any, rows)):
                cells = tuple(map(str.strip, row))
                if len(cells) != 3 or not all(cells):
                    raise given.error("expected a subject, a relation and an object.", rows.line_num)
                if number or not all(
                    cell.lower() in names for cell, names in zip(cells, _HEADERS, strict=True)
                ):
                    yield cells
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise given.error(f"cannot be read: {error}.") from error

"""Rows from each sheet of an Excel workbook."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import openpyxl

from agentkit.knowledge.formats.input import Input
from agentkit.knowledge.formats.tables.sheet import Place, Row, Sheet

_UNNAMED = re.compile(
    r"(sheet|tabelle|feuil|hoja|foglio|blad|planilha|лист|工作表|data|export) ?\d*", re.IGNORECASE
)
_ZEROS = re.compile("00+")


def sheets(given: Input) -> Iterator[Sheet]:
    """Give every sheet. A formula gives the value that was saved with it."""
    given.check_zip()
    with given.open() as file:
        with _explained(Place(given, given.stem)), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and extensions, which are not read.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            for sheet in book.worksheets:
                label = given.stem if _UNNAMED.fullmatch(sheet.title) else sheet.title
                place = Place(given, label, sheet.title, "row")
                yield Sheet(place, partial(_rows, sheet, place))


def _rows(sheet: Any, place: Place) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs state a size that leaves rows out.
    with _explained(place):
        for number, row in enumerate(sheet.iter_rows(), 1):
            found = list(map(_value, row))
            if any(cell is not None and str(cell).strip() for cell in found):
                yield number, found


def _value(cell: Any) -> object:
    value = cell.value
    if type(value) is int and _ZEROS.fullmatch(cell.number_format):
        return str(value).zfill(len(cell.number_format))  # Shown as 007, and stored as 7.
    return value


@contextmanager
def _explained(place: Place) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The parser has no error of its own: damage surfaces as any built-in one.
        raise place.error(f"is damaged or not a workbook ({error!r:.100}).") from error

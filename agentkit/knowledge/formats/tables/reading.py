"""Telling what a delimited file, a workbook, JSON or a frame holds, and handing it to its reader."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

from agentkit.knowledge.formats import triples, triples_out
from agentkit.knowledge.formats.input import Input
from agentkit.knowledge.formats.tables import delimited, entities, frames, graph_csv, json_files, nesting
from agentkit.knowledge.formats.tables.sheet import SAMPLE, Place, Row, Sheet

Records = Callable[[], Iterable[tuple[int, Any]]]


def read(given: Input) -> Iterable[object]:
    """Give what a file states."""
    match given.suffix:
        case ".xlsx" | ".xlsm":
            from agentkit.knowledge.formats.tables import workbook

            return (item for sheet in workbook.sheets(given) for item in _sheet(sheet))
        case ".parquet":
            return _records(Place(given, given.stem, unit="row"), partial(frames.parquet, given))
        case ".json" if not json_files.is_lines(given):
            return _json(given)
        case ".json" | ".jsonl" | ".ndjson":
            return _records(Place(given, given.stem), partial(json_files.lines, given))
    return _text(given)


def read_frame(frame: object, label: str, given: Input) -> Iterable[object]:
    """Give what a DataFrame states."""
    return _records(Place(given, label, unit="row"), partial(frames.records, frame))


def _text(given: Input) -> Iterable[object]:
    with given.text() as file:
        if file.readline(200).strip().replace('"', "") == ",".join(triples_out.HEADER):
            return triples_out.read(delimited.sheet(given, ","))
    mark, rows = delimited.separator(given)
    options = Place(given, given.stem).options
    if given.suffix == ".txt" and options.triples is None and not _is_tabular(rows, mark):
        from agentkit.knowledge.formats import documents

        return documents.read(given)
    return _sheet(delimited.sheet(given, mark))


def _is_tabular(rows: list[list[str]], mark: str) -> bool:
    """Say whether a `.txt` file holds rows, and not prose."""
    threes = [row for row in rows if len(row) == 3 and all(row)]
    if 2 * len(threes) > len(rows) and triples.looks_like(threes, "prose" if mark in ",;" else "triples"):
        return True
    # Excel saves tab-separated tables as .txt. Indented or numbered lines have too few cells for that.
    even = [row for row in rows if len(row) == len(rows[-1]) >= 3]
    return mark in "\t|" and len(even) >= max(2, 0.7 * len(rows)) and all(even[0])


def _json(given: Input) -> Iterator[object]:
    data = json_files.load(given)
    if json_files.is_linked_data(data):
        from agentkit.knowledge.formats import rdf

        del data
        yield from rdf.read(given)
        return
    for name, records in json_files.tables(data, given.stem).items():
        yield from _records(Place(given, name, unit="item"), partial(enumerate, records, 1))


def _records(place: Place, records: Records) -> Iterable[object]:
    opening = [record for _, record in islice(records(), SAMPLE)]
    if opening and all(isinstance(record, list) for record in opening):
        return _sheet(Sheet(place, partial(_lists, place, records)))
    header = list({key: None for record in opening if isinstance(record, Mapping) for key in record})
    if triples.positions(header, place.options) or place.options.triples:
        header = list({key: None for _, record in records() if isinstance(record, Mapping) for key in record})
        return triples.read(Sheet(place, partial(_lists, place, records, header)), headed=True)
    return entities.read(place, lambda: nesting.flatten(records(), place))


def _lists(place: Place, records: Records, header: list[str] | None = None) -> Iterator[Row]:
    if header:
        yield 0, header
    for number, record in records():
        if not isinstance(record, Mapping if header else list):
            raise place.error(
                f"expected {'an object' if header else 'a list'}, as in the other rows.", number
            )
        if row := list(map(record.get, header)) if header and isinstance(record, Mapping) else list(record):
            yield number, row


def _sheet(whole: Sheet) -> Iterable[object]:
    sheet = whole.from_header()
    if not sheet.opening:
        if sheet.delimited:  # As a failed export leaves it. It must not replace what the file gave before.
            raise sheet.place.error("is empty.")
        sheet.place.note("is empty.")
        return ()
    if graph_csv.is_graph(sheet):
        return graph_csv.read(sheet)
    if triples.holds_triples(sheet):
        return triples.read(sheet)
    return entities.read(sheet.place, lambda: (nesting.Flat("", *record) for record in sheet.records()))

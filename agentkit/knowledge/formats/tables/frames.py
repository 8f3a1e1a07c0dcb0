"""Rows from DataFrames and Parquet files, whose columns have names and types already."""

import hashlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from agentkit.errors import MissingExtraError
from agentkit.knowledge.formats.input import MAX_UNPACKED, Input
from agentkit.knowledge.formats.tables import labels

Record = tuple[int, Any]
"""A row's number, and its cells by name."""

_BATCH = 4096  # Rows.


def is_frame(data: object) -> bool:
    """Say whether this is a pandas or Polars DataFrame, or an Arrow table, without importing any of them."""
    kinds = (("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table"))
    return any(isinstance(data, getattr(sys.modules.get(module), name, ())) for module, name in kinds)


def digest(frame: Any, kind: object) -> str:
    """Give what tells a frame of some type from every other, since it has no path."""
    found = hashlib.sha256(ascii(kind).encode())
    for _, record in records(frame):
        found.update(ascii(record).encode())
    return found.hexdigest()


def records(frame: Any) -> Iterator[Record]:
    """Give the rows of a frame."""
    if hasattr(frame, "itertuples"):
        rows = _pandas(frame)
    elif hasattr(frame, "iter_rows"):
        rows = frame.iter_rows(named=True)
    else:
        rows = (row for batch in frame.to_batches(_BATCH) for row in batch.to_pylist())
    return enumerate(rows, 1)


def parquet(given: Input) -> Iterator[Record]:
    """Give the rows of a Parquet file, a batch at a time."""
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise MissingExtraError("Reading Parquet", "parquet") from error
    try:
        with given.open() as file:
            table = pyarrow.parquet.ParquetFile(file)
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            if sum(group.total_byte_size for group in groups) > MAX_UNPACKED:
                raise given.expands()
            # Where pandas keeps row numbers that have gaps.
            names = [
                field.name
                for field in table.schema_arrow
                if not (field.name.startswith("__index_level_") and pyarrow.types.is_integer(field.type))
            ]
            batches = table.iter_batches(_BATCH, columns=names)
            yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)
    except pyarrow.ArrowException as error:
        raise given.error(f"is damaged or not a Parquet file ({error}).") from error


def _pandas(frame: Any) -> Iterator[dict[str, Any]]:
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    names = labels.distinct(
        " ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns
    )
    missing = sys.modules["pandas"].NA
    for row in frame.itertuples(index=False, name=None):
        plain = (
            None if cell is missing else cell.tolist() if isinstance(cell, np.generic | np.ndarray) else cell
            for cell in row
        )
        yield dict(zip(names, plain, strict=True))

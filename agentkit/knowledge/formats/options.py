"""What a user can say about a table, in place of what would be inferred."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agentkit.errors import InputError


class Options(BaseModel):
    """The `table=` argument of `add`. Any other key is a table's name, and holds options for that table.

    Attributes:
        type: What one row is.
        key, name: The columns that identify and name a row.
        text: Columns to keep as typed.
        links: For a column, the `table` or `table.column` that it refers to, or None for no link.
        dates, decimal: How to read 01/02/2024 and 1.234.
        header: The line that holds the column names, or 0 if none does.
        triples: Whether the rows are triples.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    type: str | None = Field(default=None, pattern=r"\S")
    key: str | None = None
    name: str | None = None
    text: list[str] = []
    links: dict[str, str | None] = {}
    dates: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    header: int | None = Field(default=None, ge=0)
    triples: bool | None = None

    @classmethod
    def of(cls, table: Mapping[str, Any], *names: str) -> Self:
        """Give the options for the table that goes by these names."""
        chosen = {key: value for key, value in table.items() if not _is_table(key, value)}
        for name in names:
            for key in tables_in(table):
                if key.casefold() == name.casefold():
                    chosen |= table[key]
        try:
            return cls.model_validate(chosen)
        except ValidationError as error:
            first, known = error.errors()[0], ", ".join(cls.model_fields)
            raise InputError(
                f"table option {first['loc'][0]!r}: {first['msg']}. The options are {known}."
            ) from None


def check(table: object) -> dict[str, Any]:
    """Refuse options that cannot be used, before any file is read."""
    if not isinstance(table, dict) or not all(isinstance(key, str) for key in table):
        raise InputError(f'table must be a dict such as {{"key": "sku"}}, not {table!r:.80}.')
    for name in ["", *tables_in(table)]:
        Options.of(table, name)
    return table


def tables_in(table: Mapping[str, Any]) -> list[str]:
    """Give the tables that have options of their own."""
    return [key for key, value in table.items() if _is_table(key, value)]


def _is_table(key: str, value: object) -> bool:
    return key != "links" and isinstance(value, dict)

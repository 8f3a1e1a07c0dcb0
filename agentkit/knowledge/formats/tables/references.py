"""What is stored about a table, so that columns can be linked when other tables come and go."""

from dataclasses import dataclass, field

from agentkit.knowledge.formats.tables import cells
from agentkit.knowledge.formats.tables.columns import Column

SERIAL, SERIALS, CODE, NAME = "serial", "serials", "code", "name"
"""What a column holds: an integer, a list of integers, a code, or other short text."""


@dataclass
class Description:
    """One table. It holds none of the table's data.

    Attributes:
        label, place: Its name, for options and for messages.
        prefix: Its rows have ids such as `prefix:17`.
        name: The column that became the rows' names, and is not stored as facts.
        handles: The columns whose values each pick out one row, the key first.
        shapes: The columns that could refer to a row, and what they hold.
        wanted: The links that the user asked for, or refused.
        links: For each column that is linked, the target's prefix and handle.
    """

    label: str
    place: str
    type: str
    prefix: str
    name: str | None
    handles: list[str]
    shapes: dict[str, str]
    wanted: dict[str, str | None]
    links: dict[str, list[str]] = field(default_factory=dict)


def shape_of(column: Column) -> str | None:
    """Say what a column holds, or None if it cannot be keys."""
    if column.kind != cells.TEXT and not column.whole:
        return None
    if column.whole or 2 * (column.kinds[cells.NUMBER] + column.kinds[cells.PADDED]) > column.count:
        return SERIALS if column.many else SERIAL
    return CODE if column.coded else None if column.wordy else NAME

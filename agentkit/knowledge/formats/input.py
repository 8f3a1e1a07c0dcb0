"""What every reader is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentkit.errors import InputError


@dataclass
class Input:
    """One file or in-memory object that is being added.

    Attributes:
        name: For messages and document ids: the file's name, or its path inside the folder being added.
        path: The file, if there is one.
        namespace: Turns a wanted id prefix, such as a table's name, into one that no other input uses.
            The same input gets the same prefix when it is added again.
        notes: What the reader inferred or left out, for the report.
        details: JSON data that is stored with what this input gave, and removed with it.
    """

    name: str
    path: Path | None = None
    namespace: Callable[[str], str] = str
    notes: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)

    def error(self, cause: str, line: int | None = None) -> InputError:
        """Make an error that names the place."""
        return InputError(f"{self.name}{f', line {line}' if line else ''}: {cause}")

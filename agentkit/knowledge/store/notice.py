"""The number of the latest commit, in memory that all the processes of a knowledge base share.

Asking SQLite takes longer than a cached retrieval, and lets a busy thread in for 5 ms at each step.
"""

import mmap
from pathlib import Path
from typing import Self

_FILE, _BYTES = ".version", 8


class Notice:
    """Never below the last commit's number, unless a writer could not or did not know to keep it."""

    def __init__(self, memory: mmap.mmap) -> None:
        self._number = memoryview(memory).cast("q")

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        """Give a knowledge base's notice, or None if it cannot be written here."""
        try:
            with (folder / _FILE).open("a+b") as file:
                file.truncate(_BYTES)
                return cls(mmap.mmap(file.fileno(), _BYTES))
        except OSError:
            return None

    @property
    def version(self) -> int:
        """The last number that was announced."""
        return self._number[0]

    def announce(self, version: int) -> None:
        """Give the number of a commit that is about to be made, while holding the write lock."""
        self._number[0] = version

"""What every reader is given, and the limits that all of them keep."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from agentkit.errors import InputError

MAX_FILE = 4 * 2**30  # Bytes on disk: some 100 million triples, ten times the largest load measured.
MAX_UNPACKED = 2**30  # Bytes that a compressed file may expand to. A million-row sheet takes half.
MAX_CELL = 1_000_000  # Characters in one cell; Excel allows 32,767.
MAX_DEPTH = 100  # Levels of nesting.

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_HTML, _MARKUP = (".htm", ".html"), ("text/html", "text/xml")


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
        table: The user's options for tables.
    """

    name: str
    path: Path | None = None
    namespace: Callable[[str], str] = str
    notes: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    table: dict[str, Any] = field(default_factory=dict)

    @property
    def suffix(self) -> str:
        """The kind of file, such as `.csv`."""
        return suffix(self.path) if self.path else ""

    @property
    def stem(self) -> str:
        """The file's name without its folder and suffixes."""
        return _unpacked(self.path).stem if self.path else self.name

    def error(self, cause: str, line: int | None = None) -> InputError:
        """Make an error that names the place."""
        return InputError(f"{self.name}{f', line {line}' if line else ''}: {cause}")

    def expands(self) -> InputError:
        """Make the error for a compressed file that is too large."""
        return self.error(f"expands to more than the limit of {MAX_UNPACKED:,} bytes. Unpack or split it.")

    def open(self) -> BinaryIO:
        """Open the file's bytes, unpacking a `.gz`. This suits a format that fixes its own encoding."""
        assert self.path
        return gzip.open(self.path) if self._packed else self.path.open("rb")  # type: ignore[return-value]

    def text(self, newline: str | None = None) -> TextIO:
        """Open the file as text. `newline` is as for the built-in `open`."""
        return io.TextIOWrapper(self.open(), self._encoding, newline=newline)

    def check_zip(self) -> None:
        """Refuse a zip-based file, such as a workbook, that is damaged or expands past the limit."""
        try:
            with self.open() as file, zipfile.ZipFile(file) as archive:
                size = sum(member.file_size for member in archive.infolist())
        except zipfile.BadZipFile as error:
            raise self.error(f"is damaged, protected by a password, or not a {self.suffix} file.") from error
        if size > MAX_UNPACKED:
            raise self.expands()

    @cached_property
    def _packed(self) -> bool:
        """Whether this is a `.gz`. It is measured before any parser spends time on it."""
        assert self.path
        if _unpacked(self.path) == self.path:
            return False
        try:
            with gzip.open(self.path) as file:
                if file.seek(MAX_UNPACKED + 1) > MAX_UNPACKED:
                    raise self.expands()
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self.error(f"is damaged or not a .gz file ({error}).") from error
        return True

    @cached_property
    def _encoding(self) -> str:
        import chardet

        with self.open() as file:
            data = file.read()  # All of it, because the only accent may be in the last line.
        detect = partial(chardet.detect, data, max_bytes=len(data) + 1, no_match_encoding="utf-8")
        # Chardet gives a markup type only for a declared charset that the bytes bear out.
        if self.suffix in _HTML and (page := detect(prefer_superset=True))["mime_type"] in _MARKUP:
            return page["encoding"] or "utf-8"
        found = detect(include_encodings=_ENCODINGS)["encoding"]
        if not found:
            raise self.error("holds binary data, not text. Save it as UTF-8.")
        if found == "Windows-1252" and not data.isascii():
            self.notes.append(f"{self.name}: read as Windows-1252. If letters look wrong, save it as UTF-8.")
        return found


def suffix(path: Path) -> str:
    """Give a file's suffix in lower case, looking past `.gz`."""
    return _unpacked(path).suffix.lower()


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path

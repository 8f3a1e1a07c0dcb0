"""Adding data: what joins a source, what replaces what, and what is reported."""

import copy
import hashlib
import os
import time
from collections.abc import Iterator
from functools import partial
from itertools import count
from numbers import Real
from pathlib import Path

from agentkit.errors import InputError, MissingExtraError
from agentkit.knowledge import formats
from agentkit.knowledge.embedding import Embedding
from agentkit.knowledge.formats.input import MAX_FILE, Input
from agentkit.knowledge.live.replica import Replica, Write
from agentkit.knowledge.records import Document, Entity, Fact
from agentkit.knowledge.report import Report
from agentkit.knowledge.store import database
from agentkit.knowledge.store.statements import statements
from agentkit.knowledge.store.writer import Origin

DEFAULT_SOURCE = "default"


class Ingest:
    """One call of `add`. Each file or batch is a transaction of its own."""

    def __init__(
        self, replica: Replica, embedding: Embedding, source: str | None, expires: float | None
    ) -> None:
        if source is not None and not (isinstance(source, str) and source.strip()):
            raise InputError(f"source must be a label, not {source!r}.")
        if expires is not None and not (isinstance(expires, Real) and expires > 0):
            raise InputError(f"expires must be a number of seconds above 0, not {expires!r}.")
        self._replica, self._embedding, self._source, self._expires = replica, embedding, source, expires
        self.report = Report()

    def add(self, data: object) -> Report:
        """Add a path, or something made in Python."""
        if isinstance(data, Document | Entity | Fact):
            data = [data]
        if not isinstance(data, str | os.PathLike):
            self._add_object(data)
        elif (path := existing(data)).is_dir():
            self._add_folder(path)
        else:
            self._add_file(path, path.name)
        return self.report

    def _add_object(self, data: object) -> None:
        source = self._source or DEFAULT_SOURCE
        with self._replica.write() as write:
            origin = write.origin(source)
            given = Input(source, details=copy.deepcopy(origin.details))
            self._store(write, origin, given, partial(formats.read_object, data))

    def _add_folder(self, folder: Path) -> None:
        failures: dict[str, str] = {}
        for path in _files(folder, failures):
            name = path.relative_to(folder).as_posix()
            if not formats.reader_for(path):
                self.report.skipped[name] = "not a kind of file that can be read"
                continue
            try:
                self._add_file(path, name, in_folder=True)
            except (InputError, MissingExtraError) as error:
                failures[name] = str(error) if name in str(error) else f"{name}: {error}"
        with self._replica.write() as write:
            for origin in write.origins(source=self._source):
                path = Path(origin.path)
                if origin.details.get("in_folder") and path.is_relative_to(folder) and _is_gone(path):
                    write.remove_origin(origin.id)
                    self.report.dropped.append(path.relative_to(folder).as_posix())
        if failures:
            raise InputError(
                "\n".join([*failures.values(), f"The rest of {folder.name} was read. {self.report}"])
            )

    def _add_file(self, path: Path, name: str, in_folder: bool = False) -> None:
        if not (reader := formats.reader_for(path)):
            raise InputError(
                f"{name} is not a kind of file that can be read. Those are: {formats.suffixes()}."
            )
        try:
            if (size := path.stat().st_size) > MAX_FILE:
                raise InputError(f"{name} has {size:,} bytes; the limit is {MAX_FILE:,}. Split it.")
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"{name} cannot be read: {error.strerror}.") from error
        with self._replica.write() as write:
            # One file may be added under several labels, and each is then replaced on its own.
            known = write.origins(path=str(path))
            source = self._source or (known[0].source if len(known) == 1 else path.name)
            earlier = [origin for origin in known if origin.source in (source, path.name)]
            origin = write.origin(source, str(path))
            stamp = {"digest": digest, "expires": self._expires, "rows": write.size(origin.id)}
            in_folder |= origin.details.get("in_folder", False)
            if earlier == [origin] and not self._expires and stamp.items() <= origin.details.items():
                write.describe(origin, origin.details | {"in_folder": in_folder})
                self.report.unchanged.append(name)
                return
            namespaces = {
                key: prefix for old in earlier for key, prefix in old.details.get("namespaces", {}).items()
            }
            for old in earlier:
                write.remove_origin(old.id)
            origin = write.origin(source, str(path))
            given = Input(name, path, details={"namespaces": namespaces, "in_folder": in_folder})
            self._store(write, origin, given, reader)
            write.describe(origin, given.details | stamp | {"rows": write.size(origin.id)})
        (self.report.replaced if earlier else self.report.added).append(name)

    def _store(self, write: Write, origin: Origin, given: Input, read: formats.Reader) -> None:
        given.namespace = partial(_namespace, write, given)
        lapses = time.time() + self._expires if self._expires else 0
        try:
            facts, documents = write.insert(origin, statements(read(given)), lapses)
        except InputError as error:
            place = "" if not given.path or str(error).startswith(given.name) else f"{given.name}: "
            raise InputError(f"{place}{error} Nothing was added.") from error.__cause__
        except (OSError, UnicodeDecodeError) as error:
            if not given.path:
                raise  # From the caller's own generator.
            raise given.error(f"cannot be read ({error}). Nothing was added.") from error
        write.describe(origin, given.details)
        self._embedding.embed_new(write)
        self.report.facts += facts
        self.report.documents += documents
        self.report.notes += given.notes


def existing(location: str | os.PathLike[str]) -> Path:
    """Give the absolute path of a file or folder, refusing one that is not there."""
    path = Path(location).expanduser()
    if not str(location) or not (os.path.isfile(path) or os.path.isdir(path)):  # noqa: PTH112, PTH113 (Path raises on prose)
        raise InputError(
            f"There is no file or folder at {str(location)!r:.200}. "
            "A string is always a path; give text as a Document."
        )
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _files(folder: Path, failures: dict[str, str]) -> Iterator[Path]:
    """Walk a folder in order, past hidden files, editors' lock files and knowledge bases."""

    def fail(error: OSError) -> None:
        failures[error.filename] = f"{error.filename} cannot be read: {error.strerror}."

    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = (
            [] if database.FILE in files else sorted(name for name in folders if not name.startswith("."))
        )
        paths = (Path(parent, name) for name in sorted(files) if not name.startswith((".", "~$")))
        yield from () if database.FILE in files else filter(Path.is_file, paths)


def _is_gone(path: Path) -> bool:
    try:
        return not path.exists()
    except OSError:
        return False  # Unreadable for now is not gone.


def _namespace(write: Write, given: Input, wanted: str) -> str:
    own = given.details.setdefault("namespaces", {})
    if wanted not in own:
        taken = {
            prefix for origin in write.origins() for prefix in origin.details.get("namespaces", {}).values()
        }
        choices = (f"{wanted}~{number}" if number > 1 else wanted for number in count(1))
        own[wanted] = next(prefix for prefix in choices if prefix not in taken)
    return str(own[wanted])

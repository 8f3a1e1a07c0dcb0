"""Adding data: what joins a source, what replaces what, and what is reported."""

import copy
import hashlib
import os
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import count
from numbers import Real
from pathlib import Path

from agentkit.errors import InputError, MissingExtraError
from agentkit.knowledge import formats, links
from agentkit.knowledge.embedding import Embedding
from agentkit.knowledge.formats import options
from agentkit.knowledge.formats.input import MAX_FILE, Input
from agentkit.knowledge.formats.tables import frames
from agentkit.knowledge.live.replica import Replica, Write
from agentkit.knowledge.records import Document, Entity, Fact, Relation
from agentkit.knowledge.report import Report
from agentkit.knowledge.store import database
from agentkit.knowledge.store.splitting import Splitter
from agentkit.knowledge.store.statements import statements
from agentkit.knowledge.store.writer import EXTRACTED, Origin
from agentkit.knowledge.values import is_unicode

DEFAULT_SOURCE = "default"


class Ingest:
    """One call of `add`. Each file or batch is a transaction of its own."""

    def __init__(
        self,
        replica: Replica,
        embedding: Embedding,
        source: str | None,
        expires: float | None,
        table: object = None,
    ) -> None:
        if source is not None and not (isinstance(source, str) and source.strip() and is_unicode(source)):
            raise InputError(f"source must be a label, not {source!r}.")
        if expires is not None and not (isinstance(expires, Real) and expires > 0):
            raise InputError(f"expires must be a number of seconds above 0, not {expires!r}.")
        self._replica, self._embedding, self._source, self._expires = replica, embedding, source, expires
        self._table = {} if table is None else options.check(table)
        self._unused = {name.casefold() for name in options.tables_in(self._table)}
        self._link_notes: dict[str, str] = {}
        self.report = Report()

    def add(self, data: object) -> Report:
        """Add a path, or something made in Python."""
        if isinstance(data, Document | Entity | Fact | Relation):
            data = [data]
        if frames.is_frame(data):
            self._add_frame(data)
        elif not isinstance(data, str | os.PathLike):
            self._add_object(data)
        elif (path := existing(data)).is_dir():
            self._add_folder(path)
        else:
            self._add_file(path, path.name, path.name)
        self.report.notes += [
            f"table= names {name!r}, but no table has that name." for name in sorted(self._unused)
        ]
        return self.report

    def _add_object(self, data: object) -> None:
        if self._table:
            raise InputError("table= is for files, folders and DataFrames.")
        source = self._source or DEFAULT_SOURCE
        with self._replica.write() as write:
            origin = write.origin(source)
            given = Input(source, details=copy.deepcopy(origin.details))
            self._store(write, origin, given, partial(formats.read_object, data))

    def _add_folder(self, folder: Path) -> None:
        failures: dict[str, str] = {}
        paths = list(_files(folder, failures))
        shared = Counter(path.name for path in paths)
        for path in paths:
            name = path.relative_to(folder).as_posix()
            if not formats.reader_for(path):
                self.report.skipped[name] = "not a kind of file that can be read"
                continue
            try:
                # Files with one name in several subfolders must not be one source.
                self._add_file(path, name, name if shared[path.name] > 1 else path.name, in_folder=True)
            except (InputError, MissingExtraError) as error:
                failures[name] = (
                    str(error)
                    if ascii(name)[1:-1] in str(error) or name in str(error)
                    else f"{name}: {error}"
                )
        with self._replica.write() as write:
            gone = []
            for origin in write.origins(source=self._source):
                path = Path(origin.path)
                if origin.details.get("in_folder") and path.is_relative_to(folder) and _is_gone(path):
                    write.remove_origin(origin.id)
                    self.report.dropped.append(path.relative_to(folder).as_posix())
                    gone.append(origin)
            self._link(write, gone)
        if failures:
            raise InputError(
                "\n".join([*failures.values(), f"The rest of {folder.name} was read. {self.report}"])
            )

    def _add_file(self, path: Path, name: str, label: str, in_folder: bool = False) -> None:
        if not is_unicode(str(path)):
            raise InputError(f"The name of {name!a} is not valid Unicode. Rename it.")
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
        given = Input(name, path, details={"in_folder": in_folder}, table=self._table)
        self._replace(given, str(path), digest, reader, label)

    def _add_frame(self, frame: object) -> None:
        """Add a DataFrame under its contents, so that it replaces no other and a copy adds nothing."""
        from agentkit.knowledge.formats.tables import reading

        given = Input("DataFrame", table=self._table)
        digest = frames.digest(frame, self._table.get("type"))
        self._replace(
            given, f"frame:{digest}", digest, partial(reading.read_frame, frame, self._source or "rows")
        )

    def _replace(
        self, given: Input, location: str, digest: str, read: formats.Reader, own: str | None = None
    ) -> None:
        """Put an input in the place of what came from its location before, unless nothing has changed."""
        with self._replica.write() as write:
            # One file may be added under several labels, and each is then replaced on its own.
            known = write.origins(path=location)
            source = self._source or (known[0].source if own and len(known) == 1 else own or DEFAULT_SOURCE)
            earlier = [origin for origin in known if origin.source in (source, own)]
            origin = write.origin(source, location)
            stamp = {
                "digest": digest,
                "expires": self._expires,
                "table": self._table,
                "rows": write.size(origin.id),
            }
            in_folder = given.details.get("in_folder") or origin.details.get("in_folder", False)
            self._unused -= {given.name.casefold(), given.stem.casefold()}
            same = earlier == [origin] and stamp.items() <= origin.details.items()
            if same and not self._expires and not self._needs_splitting(write, origin):
                write.describe(origin, origin.details | {"in_folder": in_folder})
                self._unused -= set(origin.details.get("named", ()))
                self.report.unchanged.append(given.name)
                return
            if (
                own
                and not self._source
                and not earlier
                and (
                    others := [
                        o.path
                        for o in write.origins(source=source)
                        if o.path not in ("", EXTRACTED, location)
                    ]
                )
            ):
                given.notes.append(
                    f"The source {source!r} also holds {others[0]}. "
                    "If the file has moved, remove that source and add it again."
                )
            namespaces = {
                key: prefix for old in earlier for key, prefix in old.details.get("namespaces", {}).items()
            }
            for old in earlier:
                write.remove_origin(old.id)
            given.details = {"in_folder": in_folder} | ({"namespaces": namespaces} if namespaces else {})
            origin = write.origin(source, location)._replace(details=given.details)
            self._store(write, origin, given, read)
            write.describe(origin, given.details | stamp | {"rows": write.size(origin.id)})
            self._unused -= set(given.details.get("named", ()))
            self._link(write, [*earlier, origin])
        (self.report.replaced if earlier else self.report.added).append(given.name)

    def _splitter(self, write: Write) -> Splitter:
        return Splitter(self._embedding.encoder(write.before.encoder))

    def _needs_splitting(self, write: Write, origin: Origin) -> bool:
        """Say whether a file's passages were cut for a larger window than the encoder's, or for none."""
        if "window" in origin.details:
            return bool(origin.details["window"] > self._splitter(write).window)
        return write.has_passages(origin.id)

    def _link(self, write: Write, changed: list[Origin]) -> None:
        """Update links. What a later file of a folder settles replaces what an earlier one left open."""
        for subject, note in links.update(write, changed).items():
            if subject in self._link_notes:
                self.report.notes.remove(self._link_notes[subject])
            self._link_notes[subject] = note
            self.report.notes.append(note)

    def _store(self, write: Write, origin: Origin, given: Input, read: formats.Reader) -> None:
        given.namespace = partial(_namespace, write, given)
        lapses = time.time() + self._expires if self._expires else 0
        splitter = self._splitter(write)
        try:
            facts, documents = write.insert(origin, statements(read(given), splitter), lapses)
        except UnicodeEncodeError as error:
            raise given.error(f"{error.object!r:.80} is not valid Unicode text. Nothing was added.") from None
        except InputError as error:
            place = "" if not given.path or str(error).startswith(given.name) else f"{given.name}: "
            raise InputError(f"{place}{error} Nothing was added.") from error.__cause__
        except (OSError, UnicodeDecodeError) as error:
            if not given.path:
                raise  # From the caller's own generator.
            raise given.error(f"cannot be read ({error}). Nothing was added.") from error
        if documents:
            given.details["window"] = splitter.window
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
        taken = write.namespaces()
        choices = (f"{wanted}~{number}" if number > 1 else wanted for number in count(1))
        own[wanted] = next(prefix for prefix in choices if prefix not in taken)
    return str(own[wanted])

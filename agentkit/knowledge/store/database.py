"""Opening the SQLite file, checking its format, and transactions."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from agentkit.errors import StoreError
from agentkit.knowledge.store.notice import Notice

FORMAT = 1
FILE = "store.sqlite"
LOCK = ".lock"  # Held to create the store, and to compact it in the background.
_APPLICATION = int.from_bytes(b"akit")
_WAIT = 24 * 3600  # A writer waits its turn; another may be embedding a large file.
# KiB of pages, taken only as needed. A load whose indexes outgrow it writes a page for nearly every fact.
_CACHE = 1_000_000

Connection = sqlite3.Connection


class Database:
    """One connection for writing and one for reading, so that reads never wait for a write."""

    def __init__(self, folder: Path | None, create: bool) -> None:
        self.folder = folder
        with self._errors("opened"):
            if folder and not os.path.isfile(folder / FILE):  # noqa: PTH113 (Path raises on a name that is too long)
                _create(folder, create)
            self._open()
        self.notice = Notice.of(folder) if folder else None

    def _open(self) -> None:
        self._process = os.getpid()
        self._closed = False
        self._writer, self._write_lock = self._connect(), threading.RLock()
        if self.folder:
            self._reader, self._read_lock = self._connect(), threading.RLock()
            self._reader.execute("PRAGMA cache_size = -2000")  # It only scans.
        else:
            _initialise(self._writer)
            self._reader, self._read_lock = self._writer, self._write_lock

    def _connect(self) -> Connection:
        target = f"{(self.folder / FILE).as_uri()}?mode=rw" if self.folder else ":memory:"
        connection = sqlite3.connect(target, _WAIT, isolation_level=None, check_same_thread=False, uri=True)
        try:
            if self.folder:
                _check_format(connection, self.folder)
            connection.executescript(
                f"PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA cache_size = -{_CACHE};"
                "PRAGMA journal_size_limit = 4194304;"
            )
        except BaseException:
            connection.close()
            raise
        return connection

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[Connection]:
        """Give a consistent view of the store. A write commits whole or not at all."""
        self.check_open()
        with self._write_lock if write else self._read_lock, self._errors("written" if write else "read"):
            connection = self._writer if write else self._reader
            if connection.in_transaction:
                raise StoreError("The knowledge base was written to from inside one of its own writes.")
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield connection
                self.commit(connection) if write else connection.commit()
            finally:
                connection.rollback()

    def commit(self, connection: Connection) -> None:
        """Commit a write. It is announced first, so that no process takes its snapshot for the latest."""
        if self.notice and connection.in_transaction:
            self.notice.announce(_version(connection))
        connection.commit()

    def version(self, wait: bool = True) -> int | None:
        """Give the number of the last commit, whichever process made it; or None rather than wait."""
        self.check_open()
        if not self._read_lock.acquire(wait):
            return None
        try:
            with self._errors("read"):
                return _version(self._reader)
        finally:
            self._read_lock.release()

    def checkpoint(self) -> None:
        """After a large write, free its pages, and empty the write-ahead log unless someone is using it."""
        with self._write_lock, suppress(sqlite3.Error):  # The commit stands either way.
            self._writer.executescript(
                "PRAGMA shrink_memory; PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE);"
            )
            self._writer.execute(f"PRAGMA busy_timeout = {_WAIT * 1000}")

    def check_open(self) -> None:
        """Refuse a closed store, and reconnect after a fork, which SQLite connections must not cross."""
        if self._closed:
            raise StoreError("The knowledge base is closed.")
        if self.folder and self._process != os.getpid():
            self._writer.close()
            self._reader.close()
            self._open()

    def close(self) -> None:
        """Wait for a write in progress, then release the file."""
        with self._write_lock, self._read_lock:
            self._closed, self.notice = True, None
            self._reader.close()
            self._writer.close()

    @contextmanager
    def _errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            place = f"at {self.folder}" if self.folder else "in memory"
            raise StoreError(
                f"The knowledge base {place} could not be {action}: {error}. Nothing was changed."
            ) from error


def _version(connection: Connection) -> int:
    return int(connection.execute("SELECT max(version) FROM changes").fetchone()[0])


def get_meta(connection: Connection, key: str) -> Any:
    """Give a stored setting, or None."""
    row = connection.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return json.loads(row[0]) if row else None


def set_meta(connection: Connection, key: str, value: Any) -> None:
    """Store a setting."""
    connection.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, json.dumps(value)))


def _create(folder: Path, create: bool) -> None:
    if not create:
        raise StoreError(f"There is no knowledge base at {folder}. Check the path, or add data to make one.")
    from filelock import FileLock

    try:
        folder.mkdir(exist_ok=True)
        if any(not entry.name.startswith(".") for entry in folder.iterdir()) and not (folder / FILE).exists():
            raise StoreError(f"{folder} holds other files and no knowledge base. Give a new or empty folder.")
        with FileLock(folder / LOCK):
            if not (folder / FILE).exists():
                draft = folder / f".{uuid4().hex}"  # Nobody may open half a store.
                with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
                    _initialise(connection)
                    connection.execute("PRAGMA journal_mode = WAL")
                draft.rename(folder / FILE)
    except FileExistsError:
        raise StoreError(f"{folder} is a file, but a knowledge base is a folder.") from None
    except FileNotFoundError:
        raise StoreError(
            f"Cannot make a knowledge base at {folder}: {folder.parent} does not exist."
        ) from None
    except OSError as error:
        raise StoreError(f"Cannot make a knowledge base at {folder}: {error.strerror}.") from error


def _initialise(connection: Connection) -> None:
    schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
    stamp = f"PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {FORMAT};"
    connection.executescript(f"BEGIN; {schema} {stamp} COMMIT;")


def _check_format(connection: Connection, folder: Path) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise StoreError(f"{folder / FILE} is not an agentkit store.")
    if (found := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
        raise StoreError(
            f"{folder} was written by a newer agentkit (format {found}; this one reads {FORMAT}). "
            "Upgrade agentkit to open it."
        )

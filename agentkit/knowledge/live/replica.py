"""This process's copy of a knowledge base: it follows the store's log, and makes writes visible."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from subprocess import Popen
from time import perf_counter

import numpy as np

from agentkit.knowledge.live import compaction
from agentkit.knowledge.live.segment import Segment
from agentkit.knowledge.live.snapshot import Layer, Snapshot
from agentkit.knowledge.store import generations, log
from agentkit.knowledge.store.database import Connection, Database
from agentkit.knowledge.store.terms import RELATION
from agentkit.knowledge.store.writer import Writer

# The log is folded when it holds a tenth as many facts as the base, within these bounds. The upper one
# keeps reopening, which replays the log, under a second.
_LEAST_BACKLOG, _MOST_BACKLOG = 256, 50_000
# A write folds it itself if the base is small or at most this many times the write; otherwise a worker does.
_SMALL_BASE, _INLINE_RATIO = 2000, 8
_TRUST = 0.1  # Seconds after which the store is asked anyway, in case a writer left no notice.

_log = logging.getLogger("agentkit")


class Write(Writer):
    """A transaction, with the snapshot that it started from. Setting `rebuild` forces a new generation."""

    def __init__(self, connection: Connection, before: Snapshot, rebuild: bool) -> None:
        super().__init__(connection)
        self.before = before
        self.rebuild = rebuild


class Replica:
    """Holds the current snapshot. Readers take it without waiting for any writer."""

    def __init__(self, folder: Path | None, create: bool) -> None:
        self.folder = folder
        self._database = Database(folder, create)
        self._swap = threading.Lock()
        self._writing, self._trusted = (
            0,
            0.0,
        )  # The id of the process that writes, which a fork does not share.
        self.on_change: Callable[[], object] = lambda: None
        self._compactor: Popen[bytes] | None = None
        try:
            with self._database.transaction() as connection:
                self.snapshot = self._follow(connection, None)
                intact = self._is_current(connection, self.snapshot)
            if not intact:
                with self.write() as write:
                    known = generations.published(write.connection)
                    if known and known.layout != generations.LAYOUT:
                        _log.info("The indexes of %s are rebuilt for this version of agentkit.", folder)
                    else:
                        _log.warning(
                            "The snapshot of %s was unusable, and is rebuilt from the store.", folder
                        )
        except BaseException:
            self._database.close()
            raise

    def surely_current(self) -> Snapshot | None:
        """Give the snapshot if it is known, without asking the store, that no process has committed since."""
        self._database.check_open()
        notice = self._database.notice
        # While this process holds the write lock, no other can commit.
        if not self.folder or (self._writing and self._writing == os.getpid()):
            return self.snapshot
        if (
            notice
            and perf_counter() < self._trusted
            and notice.version <= (own := self.snapshot).mark.version
        ):
            return own
        return None

    def behind(self, wait: bool = True) -> bool:
        """Say whether another process has committed since the snapshot; or may have, rather than wait."""
        if self.surely_current():
            return False
        asked, version = perf_counter(), self._database.version(wait)
        if version is None or version > self.snapshot.mark.version:
            return True
        self._trusted = asked + _TRUST
        return False

    def current(self) -> Snapshot:
        """Give a snapshot that holds every acknowledged write."""
        if self.behind():
            with self._database.transaction() as connection:
                self._install(self._follow(connection, self.snapshot))
        return self.snapshot

    def read(self) -> AbstractContextManager[Connection]:
        """Give a consistent view of the store, for what snapshots do not hold."""
        return self._database.transaction()

    @contextmanager
    def write(self) -> Iterator[Write]:
        """Make changes that commit together, and are visible to the next request."""
        with self._database.transaction(write=True) as connection:
            self._install(before := self._follow(connection, self.snapshot))
            self._writing = os.getpid()
            try:
                untouched = connection.total_changes
                yield (write := Write(connection, before, rebuild=not self._is_current(connection, before)))
                if connection.total_changes == untouched and not write.rebuild:
                    return
                after = self._prepare(write)
                self._database.commit(connection)
                self._install(after)
            finally:
                self._writing = 0
            if (
                self.folder
                and after.generation != before.generation
                and (new := generations.published(connection))
            ):
                generations.sweep(self.folder, new)
                self._database.checkpoint()

    def close(self) -> None:
        """Finish any compaction, and release the store."""
        self._database.close()
        self.on_change()
        if self._compactor:
            self._compactor.wait()

    def _prepare(self, write: Write) -> Snapshot:
        """Index a write before it commits, so that a failure here loses nothing that was acknowledged."""
        connection, before = write.connection, write.before
        write.remove_expired()
        mark = log.append(connection)
        loose = np.unique(log.removed_since(connection, before.mark)[:, 1:])
        base = before.layers[0]
        size = len(base.segment.facts.ids)
        due = mark.work - base.end.work > min(
            _LEAST_BACKLOG + size // 10, _MOST_BACKLOG if self.folder else size
        )
        cheap = size < max(_SMALL_BASE, _INLINE_RATIO * (mark.work - before.mark.work))
        if not self.folder:
            fold = write.rebuild or due
            after = Snapshot(None, (Layer(compaction.build(connection), mark),), mark) if fold else before
            after = after.advance(connection)
        else:
            if write.rebuild or (due and cheap):
                compaction.publish(connection, compaction.save(connection, self.folder))
            elif due:
                self._compact_later(self.folder)
            after = self._follow(connection, before)
        if len(loose):
            described = before.stored().terms(loose).items()
            loose = np.setdiff1d(loose, [term for term, (kind, _) in described if kind.startswith(RELATION)])
            write.remove_terms(loose[~after.stored().present(loose)].tolist())
        return after

    def _compact_later(self, folder: Path) -> None:
        status = self._compactor.poll() if self._compactor else 0
        if status:
            _log.warning(
                "Compacting %s failed with status %s. No data is lost; it is tried again.", folder, status
            )
        if status is not None:
            self._compactor = compaction.start(folder)

    def _follow(self, connection: Connection, snapshot: Snapshot | None) -> Snapshot:
        """Bring a snapshot up to date, starting again from the published generation if that has changed."""
        if snapshot and snapshot.mark == log.latest(connection):
            return snapshot
        if not snapshot or not self._is_current(connection, snapshot):
            generation = generations.published(connection)
            # A generation that has just been published is trusted, so that no request waits for checksums.
            arrays = (
                generation and self.folder and generations.load(self.folder, generation, verify=not snapshot)
            )
            if generation and arrays:
                base, name = Layer(Segment.from_arrays(arrays), generation.mark), generation.name
            else:
                base, name = Layer(compaction.build(connection), log.latest(connection)), None
            snapshot = Snapshot(name, (base,), base.end)
        return snapshot.advance(connection)

    @staticmethod
    def _is_current(connection: Connection, snapshot: Snapshot) -> bool:
        generation = generations.published(connection)
        return snapshot.generation == (generation and generation.name)

    def _install(self, snapshot: Snapshot) -> None:
        with self._swap:
            if snapshot.mark.version > self.snapshot.mark.version:
                self.snapshot = snapshot
                self.on_change()

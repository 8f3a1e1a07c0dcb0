"""Folding the log into a new generation. Run as a module, it does so beside the processes that serve."""

import os
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

from agentkit.knowledge.live.segment import Segment
from agentkit.knowledge.store import generations, log
from agentkit.knowledge.store.database import LOCK, Connection, Database
from agentkit.knowledge.store.generations import Generation
from agentkit.knowledge.store.log import Mark


def build(connection: Connection) -> Segment:
    """Index the whole store."""
    return Segment.build(log.added_since(connection, Mark()))


def save(connection: Connection, folder: Path) -> Generation:
    """Write the whole store as a generation, which nobody uses until it is published."""
    return generations.save(folder, log.latest(connection), build(connection).to_arrays())


def publish(connection: Connection, generation: Generation) -> None:
    """Switch every process to a generation when this transaction commits."""
    generations.publish(connection, generation)
    log.append(connection)
    log.prune(connection, generation.mark)


def start(folder: Path) -> subprocess.Popen[bytes]:
    """Compact in a worker process, where it takes no time from the threads that answer."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-P", "-m", __name__, str(folder)]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment)


def _compact(folder: Path) -> None:
    from filelock import FileLock, Timeout

    with (
        suppress(Timeout),
        FileLock(folder / LOCK, timeout=0),
        closing(Database(folder, create=False)) as database,
    ):
        with database.transaction() as connection:
            generation = save(connection, folder)
        with database.transaction(write=True) as connection:
            current = generations.published(connection)
            if current is None or current.mark.version < generation.mark.version:
                publish(connection, current := generation)
        generations.sweep(folder, current)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(10)
    _compact(Path(sys.argv[1]))

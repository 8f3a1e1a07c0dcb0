"""Snapshot generations on disk: a folder of arrays, each with a checksum."""

import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import xxhash

from agentkit.errors import StoreError
from agentkit.knowledge.store.database import Connection, get_meta, set_meta
from agentkit.knowledge.store.log import Array, Mark

LAYOUT = 5  # Raise it when an index's arrays change: older generations are then rebuilt from the store.
_FOLDER = "snapshots"


class Generation(NamedTuple):
    """What the store records about its published arrays."""

    name: str
    mark: Mark
    checksums: dict[str, str]
    layout: int = LAYOUT


def published(connection: Connection) -> Generation | None:
    """Give the generation that readers should start from."""
    found = get_meta(connection, "generation")
    return found and Generation(found[0], Mark(*found[1]), *found[2:])


def publish(connection: Connection, generation: Generation) -> None:
    """Make a saved generation current when this transaction commits."""
    set_meta(connection, "generation", generation)


def save(root: Path, mark: Mark, arrays: Mapping[str, Array]) -> Generation:
    """Write a new generation. It needs no fsync: a torn one fails its checksums and is rebuilt."""
    folder = root / _FOLDER / f"{mark.version}-{uuid4().hex[:8]}"
    try:
        folder.mkdir(parents=True)
        for name, array in arrays.items():
            np.save(folder / f"{name}.npy", array, allow_pickle=False)
        return Generation(folder.name, mark, {name: _checksum(folder / f"{name}.npy") for name in arrays})
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise StoreError(
            f"The knowledge base at {root} could not be written: {error}. Nothing was changed."
        ) from error


def load(root: Path, generation: Generation, verify: bool) -> dict[str, Array] | None:
    """Map a generation's arrays into memory, or give None if it is missing, damaged or of another layout."""
    files = {name: root / _FOLDER / generation.name / f"{name}.npy" for name in generation.checksums}
    try:
        if generation.layout != LAYOUT or (
            verify and {n: _checksum(f) for n, f in files.items()} != generation.checksums
        ):
            return None
        return {name: np.asarray(np.load(file, mmap_mode="r")) for name, file in files.items()}
    except (OSError, ValueError, EOFError):
        return None


def sweep(root: Path, current: Generation) -> None:
    """Delete older generations. Readers that have one mapped keep it until they move on."""
    for folder in (root / _FOLDER).glob("*-*"):
        version = folder.name.partition("-")[0]
        if folder.name != current.name and version.isdigit() and int(version) <= current.mark.version:
            shutil.rmtree(folder, ignore_errors=True)


def _checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_64).hexdigest()

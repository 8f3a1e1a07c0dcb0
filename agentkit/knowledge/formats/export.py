"""Writing facts and entities to a file, whole or not at all."""

import os
import uuid
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from agentkit.errors import InputError
from agentkit.knowledge.records import Entity, Fact

# By suffix, the module whose `write` makes the file.
_WRITERS = {".csv": "triples_out", ".graphml": "graphml_out", ".nt": "rdf_out"}


def write(facts: Sequence[Fact], entities: Sequence[Entity], location: str | os.PathLike[str]) -> None:
    """Write the format that the suffix names. If that fails, an earlier file stays as it was."""
    path = Path(location).expanduser()
    if not (module := _WRITERS.get(path.suffix.lower())):
        raise InputError(f"{path.name} is not a kind of file that can be written: {', '.join(_WRITERS)}.")
    # Hidden, so that adding its folder meanwhile does not read half a file.
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        draft.touch()
        try:
            import_module(f"{__package__}.{module}").write(facts, entities, draft)
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if path.is_file():
                draft.chmod(path.stat().st_mode)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error

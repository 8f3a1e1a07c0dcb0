"""Writing facts and entities to a file, whole or not at all."""

import os
import uuid
from collections.abc import Container, Sequence
from importlib import import_module
from pathlib import Path

from agentkit.errors import InputError
from agentkit.knowledge.records import Entity, Fact

# By suffix, the module whose `write` makes the file.
_WRITERS = {".csv": "triples_out", ".graphml": "graphml_out", ".nt": "rdf_out"}


def write(
    facts: Sequence[Fact], entities: Sequence[Entity], location: object, inputs: Container[str]
) -> None:
    """Write the format that the suffix names. If that fails, an earlier file stays as it was."""
    if not isinstance(location, str | os.PathLike) or "\0" in str(location):
        raise InputError(f"Give the path of a file to write, not {location!r:.80}.")
    path = Path(location).expanduser()
    if str(path.parent.resolve() / path.name) in inputs and path.exists():
        raise InputError(f"{path} is one of this knowledge base's own inputs. Export to another file.")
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

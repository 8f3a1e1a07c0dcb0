"""Arguments and output that the commands share."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import agentkit
from agentkit.errors import InputError

Location = Annotated[Path, typer.Argument(metavar="KB", help="The knowledge base's folder.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Sources = Annotated[list[str] | None, typer.Option("--source", help="See only this source. May be repeated.")]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@contextmanager
def opened(
    location: Path, sources: Iterable[str] | None = None, embedding: bool = False
) -> Iterator["agentkit.KnowledgeBase"]:
    """Open a knowledge base that exists, and refuse a source that it lacks, which is likely a typo."""
    with agentkit.KnowledgeBase(location, ... if embedding else None, create=False) as knowledge:
        for source in sources or ():
            if source not in knowledge.schema(source).sources:
                raise InputError(
                    f"{location} has no source {source!r}. `agentkit inspect` lists its sources."
                )
        yield knowledge


def show(text: object) -> None:
    """Print text that may hold users' data, which must not steer the terminal."""
    print(_CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", str(text)))


def show_json(data: Any) -> None:
    """Print one line of JSON."""
    print(json.dumps(data))

"""Commands that change or describe a knowledge base."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import agentkit
from agentkit.cli.options import Json, Location, Sources, opened, show, show_json
from agentkit.knowledge.values import fact_to_json


def add(
    location: Location,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")],
    source: Annotated[
        str | None, typer.Option(help="A label for the data. Default: each file's name.")
    ] = None,
    expires: Annotated[
        float | None, typer.Option(help="Seconds after which the data stops answering.")
    ] = None,
    table: Annotated[
        Any,
        typer.Option(
            parser=json.loads, metavar="JSON", help='Overrides for tables: {"key": "sku", "dates": "dmy"}.'
        ),
    ] = None,
    embed: Annotated[bool, typer.Option(help="Whether to embed names and passages.")] = True,
    encoder: Annotated[
        str | None,
        typer.Option(help="A model id, a folder or openai:NAME. Default: the one it was made with."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Add files and folders, making the knowledge base if it is new."""
    from agentkit.knowledge.ingest import existing

    for path in paths:
        existing(path)  # Before a knowledge base is made for nothing.
    with agentkit.KnowledgeBase(location, (encoder or ...) if embed else None) as knowledge:
        for path in paths:
            report = knowledge.add(path, source, expires=expires, table=table)
            show_json(asdict(report)) if as_json else show(report)


def remove(
    location: Location, source: Annotated[str, typer.Argument(help="A label that `inspect` lists.")]
) -> None:
    """Remove a source and all that it gave."""
    with opened(location, [source]) as knowledge:
        show(f"Removed {knowledge.remove(source):,} facts and passages.")


def facts(location: Location, sources: Sources = None, as_json: Json = False) -> None:
    """Print every stated fact."""
    with opened(location, sources) as knowledge:
        stated = knowledge.facts(sources)
    if as_json:
        return show_json(list(map(fact_to_json, stated)))
    for fact in stated:
        show("\t".join(" ".join(str(part).split()) for part in (*fact[:3], ", ".join(fact.sources))))


def export(
    location: Location,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .csv, .nt or .graphml file.")],
    sources: Sources = None,
) -> None:
    """Write the facts and entities to a file, in the format that its suffix names."""
    with opened(location, sources) as knowledge:
        knowledge.export(file, sources)
    show(f"Wrote {file}.")


def inspect(location: Location, sources: Sources = None, as_json: Json = False) -> None:
    """Show the schema, the sources and the size on disk."""
    with opened(location, sources) as knowledge:
        schema = knowledge.schema(sources)
    size = sum(file.stat().st_size for file in location.expanduser().rglob("*") if file.is_file())
    if as_json:
        return show_json(schema._asdict() | {"bytes": size})
    show(f"{schema}\non disk: {size / 1e6:,.1f} MB")

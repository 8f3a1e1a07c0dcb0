"""The command that turns passages into facts."""

from dataclasses import asdict
from typing import Annotated

import typer

from agentkit.cli.options import Json, Location, Sources, opened, show, show_json


def extract(
    location: Location,
    model: Annotated[str, typer.Option(help="A model's name, as for `ask`.")],
    sources: Sources = None,
    limit: Annotated[int | None, typer.Option(help="The most passages to send.")] = None,
    concurrency: Annotated[int | None, typer.Option(help="Requests at once.")] = None,
    as_json: Json = False,
) -> None:
    """Have a model state the facts in passages not yet read. The status is 1 if any passage failed."""
    with opened(location, sources, embedding=True) as knowledge:
        report = knowledge.extract(model, sources, limit=limit, concurrency=concurrency)
    show_json(asdict(report)) if as_json else show(report)
    raise typer.Exit(1 if report.failed else 0)

"""Commands that teach and test the question reader."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from agentkit.cli.options import Json, Location, opened, show, show_json

Examples = Annotated[
    Path, typer.Argument(metavar="FILE", help='JSON Lines: {"question": "...", "answers": ["..."]}')
]


def teach(
    location: Location,
    file: Examples,
    replace: Annotated[bool, typer.Option("--replace", help="Forget earlier lessons.")] = False,
    as_json: Json = False,
) -> None:
    """Teach the reader your wording from questions and their answers."""
    with opened(location, embedding=True) as knowledge:
        report = knowledge.teach(file, replace=replace)
    show_json(asdict(report)) if as_json else show(report)


def evaluate(location: Location, file: Examples, as_json: Json = False) -> None:
    """Measure accuracy, coverage, precision and latency on your own questions."""
    with opened(location, embedding=True) as knowledge:
        report = knowledge.evaluate(file)
    misses = [miss._asdict() for miss in report.misses]
    show_json(asdict(report) | {"misses": misses}) if as_json else show(report)

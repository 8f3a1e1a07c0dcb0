"""Commands that answer questions."""

import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Annotated, cast

import typer

import agentkit
from agentkit.cli.options import Json, Location, Sources, opened, show, show_json
from agentkit.errors import InputError

Model = Annotated[str | None, typer.Option(help="Such as local, openai:NAME or anthropic:NAME.")]
Deadline = Annotated[float | None, typer.Option(help="Seconds in which to answer.")]


def ask(
    location: Location,
    question: str,
    model: Model = None,
    deadline: Deadline = None,
    sources: Sources = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page that shows it all.")
    ] = None,
    timings: Annotated[bool, typer.Option("--timings", help="Print the time of each stage.")] = False,
    as_json: Json = False,
) -> None:
    """Answer a question. A model is called only if the graph does not settle it."""
    with opened(location, sources, embedding=True) as knowledge:
        agent = agentkit.Agent(model, knowledge)
        live = sys.stdout.isatty() and not as_json
        result, said = follow(agent.stream(question, deadline=deadline, sources=sources, deltas=live))
    if as_json:
        show_json(result.to_dict())
    else:
        _print(result, said, timings)
    if html:  # Last, so that a file that cannot be written does not lose the answer.
        _write_page(result, html)


def _print(result: "agentkit.Result", said: str, timings: bool) -> None:
    if result.answer != said:
        show(result.answer)
    if result.evidence and (evidence := result.evidence.render(max_tokens=300)):
        show(f"\nEvidence ({result.evidence.tier} tier):\n{evidence}")
    if timings:
        show(f"\n{result.timings}")


def _write_page(result: "agentkit.Result", path: Path) -> None:
    from agentkit.report import page

    try:
        path.write_text(page(result), encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def follow(items: Iterable[object]) -> "tuple[agentkit.Result, str]":
    """Print a model's words as they come. Give the result, and the last reply that was printed."""
    said = line = ""
    for item in items:
        if not isinstance(item, agentkit.Delta):
            if line:
                print()
                said, line = line.strip(), ""
        elif not item.reasoning:
            with redirect_stdout(StringIO()) as safe:  # For its escapes, without its new line.
                show(item.text)
            print(safe.getvalue()[:-1], end="", flush=True)
            line += item.text
    return cast("agentkit.Result", item), said

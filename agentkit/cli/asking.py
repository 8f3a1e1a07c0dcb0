"""Commands that answer questions."""

from typing import Annotated

import typer

import agentkit
from agentkit.cli.options import Json, Location, Sources, opened, show, show_json


def ask(
    location: Location,
    question: str,
    model: Annotated[str | None, typer.Option(help="local, local:HF_ID, openai:NAME or ollama:NAME.")] = None,
    deadline: Annotated[float | None, typer.Option(help="Seconds in which to answer.")] = None,
    sources: Sources = None,
    timings: Annotated[bool, typer.Option("--timings", help="Print the time of each stage.")] = False,
    as_json: Json = False,
) -> None:
    """Answer a question. A model is called only if the graph does not settle it."""
    with opened(location, sources, embedding=True) as knowledge:
        result = agentkit.Agent(model, knowledge).run(question, deadline=deadline, sources=sources)
    if as_json:
        return show_json(result.to_dict())
    show(result.answer)
    if result.evidence and (evidence := result.evidence.render(max_tokens=300)):
        show(f"\nEvidence ({result.evidence.tier} tier):\n{evidence}")
    if timings:
        show(f"\n{result.timings}")

"""A conversation at the terminal."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import agentkit
from agentkit.cli.asking import Deadline, Model, follow
from agentkit.cli.options import Json, Location, Sources, opened, show, show_json
from agentkit.errors import ModelError


def chat(
    location: Location,
    model: Model = None,
    deadline: Deadline = None,
    sources: Sources = None,
    history: Annotated[Path | None, typer.Option(help="A file that keeps the conversation.")] = None,
    as_json: Json = False,
) -> None:
    """Answer questions, one a line, that may refer to earlier ones. Ctrl-D ends it."""
    kept = agentkit.Conversation.load(history) if history and history.exists() else agentkit.Conversation()
    at_terminal = sys.stdin.isatty() and sys.stdout.isatty() and not as_json
    with opened(location, sources, embedding=True) as knowledge:
        agent = agentkit.Agent(model, knowledge)
        while (question := _next_question(at_terminal)) is not None:
            items = agent.stream(
                question, deadline=deadline, sources=sources, conversation=kept, deltas=at_terminal
            )
            try:
                result, said = follow(items)
            except (KeyboardInterrupt, ModelError) as error:  # A person can ask again, and a script cannot.
                if not at_terminal:
                    raise
                items.close()
                show(f"\n{str(error) or 'Stopped.'}")
                continue
            if as_json:
                show_json(result.to_dict())
            elif result.answer != said:
                show(result.answer)
            sys.stdout.flush()
            if history:
                kept.save(history)


def _next_question(at_terminal: bool) -> str | None:
    try:
        while not (line := input("> " if at_terminal else "").strip()):
            pass
    except (EOFError, KeyboardInterrupt):
        return None
    return line

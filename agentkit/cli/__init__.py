"""The command line."""

import sys

import typer

from agentkit.cli import asking, chatting, extracting, learning, managing
from agentkit.errors import AgentKitError

app = typer.Typer(
    help="Answer from your own knowledge, on time and with evidence.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (managing.add, asking.ask, managing.facts, managing.inspect, managing.remove, managing.export):
    app.command()(command)
app.command()(chatting.chat)
app.command()(extracting.extract)
app.command()(learning.teach)
app.command("eval")(learning.evaluate)


def main() -> None:
    """Run a command. A failure that agentkit foresaw is one message and exit status 1."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except AgentKitError as error:
        sys.exit(f"error: {error}")

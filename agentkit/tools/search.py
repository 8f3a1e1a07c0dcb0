"""The built-in tool that lets a model retrieve again."""

from typing import Any

from agentkit.errors import InputError
from agentkit.models.protocol import ToolSpec

FIND_TOOLS = "find_tools"
SEARCH = ToolSpec(
    "search_knowledge",
    "Look up another question in the knowledge base.",
    {
        "type": "object",
        "properties": {"question": {"type": "string"}},
        "required": ["question"],
        "additionalProperties": False,
    },
)


def read_question(arguments: dict[str, Any] | str) -> str:
    """Give the question in a search call's arguments, or raise InputError."""
    match arguments:
        case {"question": str(question)} if question.strip():
            return question
    raise InputError('The tool did not run. Its arguments must be {"question": "some text"}.')

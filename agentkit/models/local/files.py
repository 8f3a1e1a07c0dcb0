"""What can be known of a model without loading it."""

from typing import Any

from agentkit.errors import ModelError
from agentkit.models import hub


def model_file(name: str, file: str) -> str:
    """Give the path of one of a language model's files."""
    try:
        return hub.fetch(name, file)
    except (OSError, ValueError) as error:
        raise cannot_load(name, error) from error


def read_window(config: dict[str, Any]) -> int | None:
    """Give the number of positions that a model's configuration states."""
    text = config.get("text_config") or config
    window: int | None = text.get("max_position_embeddings") or text.get("n_positions")
    return window


def cannot_load(name: str, error: Exception) -> ModelError:
    """Word a failure to find or read a model."""
    cause = str(error).partition("\n")[0].rstrip(".")
    return ModelError(
        f"Cannot load the model {name!r}: {cause}. Check the id and the network, or give a folder."
    )

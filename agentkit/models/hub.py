"""Finding a model's files, in a folder or on the Hugging Face hub."""

from contextlib import suppress
from pathlib import Path


def at_hand(name: str, file: str) -> str | None:
    """Give the path of a model's file if that needs no network."""
    if Path(name, file).is_file():
        return str(Path(name, file).resolve())
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # It is a folder's name, and no model's.
        if isinstance(cached := try_to_load_from_cache(name, file), str):
            return cached
    return None


def fetch(name: str, file: str) -> str:
    """Give the path of a model's file, from its folder, the hub's cache or else the hub."""
    if Path(name).is_dir():
        return str(Path(name, file).resolve(strict=True))
    from huggingface_hub import hf_hub_download

    return at_hand(name, file) or hf_hub_download(name, file)

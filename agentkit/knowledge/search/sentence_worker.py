"""The worker process's side of a sentence-transformers encoder. Nothing else imports this: it loads torch."""

import base64
import logging
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from sentence_transformers import SentenceTransformer
from transformers.utils.logging import disable_progress_bar

from agentkit.errors import ModelError
from agentkit.models import hub

_LONGEST_WINDOW = 8192  # Models with no limit state an infinite one.
# Many models that need prefixes state them only in their card's examples, as in "query: how much…".
_IN_CARD = r"""["'`](\w*query: )""", r"""["'`](\w*(?:passage|document): )"""


def serve(request: dict[str, Any], check: Callable[[], None]) -> Any:
    """Describe a model, count a text's tokens, or encode texts."""
    check()
    model = _load(request["model"])
    if "count" in request:
        return len(model.tokenizer.encode(request["count"]))
    if "texts" in request:
        encode = model.encode_query if request["query"] else model.encode_document
        vectors = encode(request["texts"], prompt=request["prefix"], show_progress_bar=False)
        return base64.b64encode(vectors.astype("<f4").tobytes()).decode()
    window = min(model.max_seq_length or _LONGEST_WINDOW, _LONGEST_WINDOW)
    return {"window": window, "prefixes": _prefixes(request["model"], model.prompts)}


@cache
def _load(name: str) -> Any:
    disable_progress_bar()
    logging.getLogger("transformers").setLevel(logging.ERROR)  # It warns of each long text that is counted.
    # Half precision would make a vector depend on its batch.
    options = {"trust_remote_code": False, "model_kwargs": {"dtype": "float32"}}
    try:
        try:
            return SentenceTransformer(name, local_files_only=True, **options)
        except (OSError, TypeError):  # Not in the cache, or not all of it.
            logging.getLogger("agentkit").warning("Downloading the encoder %s, once.", name)
            return SentenceTransformer(name, **options)
    except Exception as error:
        raise ModelError(
            f"The encoder {name} could not be loaded: {str(error).splitlines()[0]} "
            "Offline, give encoder= the model's folder."
        ) from error


def _prefixes(name: str, prompts: dict[str, str]) -> list[str]:
    passage = next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), "")
    if prompts.get("query") or passage:
        return [prompts.get("query") or "", passage]
    try:
        card = Path(hub.fetch(name, "README.md")).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ["", ""]
    found = [match[1] for pattern in _IN_CARD if (match := re.search(pattern, card))]
    return found if len(found) == 2 else ["", ""]

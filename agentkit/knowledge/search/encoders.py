"""Encoders other than the default: sentence-transformers, an embeddings endpoint, and the user's own code."""

import base64
import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agentkit.errors import InputError, MissingExtraError, ModelError
from agentkit.knowledge.search.encoder import BuiltIn
from agentkit.knowledge.store.log import Array
from agentkit.runtime.worker import Worker

Function = Callable[[list[str]], ArrayLike]

_OPENAI_URL = "https://api.openai.com/v1"
_BATCH = 32  # Texts a request: sentence-transformers' default, and the most that TEI takes by default.
_CHARACTERS = 16  # No window holds more than this many for each of its tokens.
_CONNECTIONS = 4  # llama.cpp's default number of slots.

_WORKER = Worker("agentkit.knowledge.search.sentence_worker", "serve", ModelError)


class SentenceEncoder(BuiltIn):
    """A sentence-transformers model, in a worker process. It loads on first use, and runs no remote code.

    Args:
        name: A Hugging Face id, or a folder.
        query_prefix, passage_prefix: With neither, those in the model's configuration, or else its card.
    """

    def __init__(
        self, name: str, *, query_prefix: str | None = None, passage_prefix: str | None = None
    ) -> None:
        if not find_spec("sentence_transformers"):
            raise MissingExtraError(f"The encoder {name}", "train")
        super().__init__(name, query_prefix or "", passage_prefix or "")
        self._given = (query_prefix, passage_prefix) != (None, None)

    @property
    def prefixes(self) -> tuple[str, str]:
        """What goes before a question, and before a passage or a name."""
        return self._prefixes if self._given else tuple(self._described["prefixes"])

    @property
    def window(self) -> int:
        """The most tokens that the model reads."""
        return int(self._described["window"])

    def count_tokens(self, text: str) -> int:
        """Give the length of a passage as `window` counts it, the prefix and the model's marks included."""
        return int(self._ask(count=self.prefixes[1] + text))

    def _encode(self, prefix: str, texts: Sequence[str], query: bool) -> Array:
        def encode(batch: list[str]) -> Array:
            packed = base64.b64decode(self._ask(texts=batch, prefix=prefix, query=query))
            return np.frombuffer(packed, "<f4").reshape(len(batch), -1)

        # With two in flight the worker never idles, and a question waits for two batches at most.
        return _in_batches(encode, [text[: _CHARACTERS * self.window] for text in texts], 2)

    @cached_property
    def _described(self) -> Any:
        return self._ask()

    def _ask(self, **request: Any) -> Any:
        return _WORKER.submit({"model": self.name, **request}).result()


class OpenAIEncoder(BuiltIn):
    """A model behind an OpenAI-compatible `/embeddings` endpoint.

    Args:
        name: The server's name for the model.
        base_url: By default `OPENAI_BASE_URL`, or else OpenAI's.
        api_key: By default `OPENAI_API_KEY`, which is never sent to a `base_url` given here.
    """

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        query_prefix: str = "",
        passage_prefix: str = "",
    ) -> None:
        from agentkit.models.http import Endpoint

        super().__init__(name, query_prefix, passage_prefix)
        if base_url is None:
            base_url = os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL
            api_key = api_key or os.environ.get("OPENAI_API_KEY")
        if base_url == _OPENAI_URL and not api_key:
            raise InputError(
                f"{name} needs a key: set OPENAI_API_KEY, or OPENAI_BASE_URL for another server."
            )
        self._endpoint = Endpoint(f"The encoder {name}", base_url, "embeddings", api_key=api_key, timeout=120)
        self.server = fingerprint(base_url)

    def _encode(self, prefix: str, texts: Sequence[str], query: bool) -> Array:
        return _in_batches(
            self._post, [prefix + text or " " for text in texts], _CONNECTIONS
        )  # "" is refused.

    def _post(self, batch: list[str]) -> Array:
        answer = self._endpoint.post({"model": self.name, "input": batch, "encoding_format": "float"})
        try:
            found = {row.get("index", at): row["embedding"] for at, row in enumerate(answer["data"])}
            return np.array([found[at] for at in range(len(batch))], np.float32)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ModelError(
                f"The encoder {self.name} at {self._endpoint.place} did not send one embedding for each text."
            ) from None


class FunctionEncoder(BuiltIn):
    """A function from a list of texts to a vector for each.

    Args:
        name: What the knowledge base and its errors call it. By default, the function's name.
        query: The function for questions, if it is another.
    """

    def __init__(
        self,
        function: Function,
        *,
        name: str | None = None,
        query: Function | None = None,
        query_prefix: str = "",
        passage_prefix: str = "",
    ) -> None:
        if not (callable(function) and callable(query or function)):
            raise InputError(f"A function is needed, from a list of texts to vectors; got {function!r:.80}.")
        name = name or getattr(function, "__name__", None) or type(function).__name__
        super().__init__(name, query_prefix, passage_prefix)
        self._functions = function, query or function

    def _encode(self, prefix: str, texts: Sequence[str], query: bool) -> ArrayLike:
        return self._functions[query]([prefix + text for text in texts])


class ObjectEncoder(FunctionEncoder):
    """The user's own `Encoder`, or a loaded `SentenceTransformer`, under the checks of the built-in ones."""

    def __init__(self, own: Any) -> None:
        super().__init__(
            getattr(own, "encode_document", own.encode),
            name=getattr(own, "name", type(own).__name__),
            query=getattr(own, "encode_query", None),
        )
        self.window = getattr(own, "window", None) or getattr(own, "max_seq_length", None)
        self.count_tokens = getattr(own, "count_tokens", None)


def fingerprint(url: str) -> str:
    """Identify a server without keeping its URL, which may hold a password."""
    return hashlib.sha256(url.rstrip("/").rpartition("@")[2].partition("?")[0].encode()).hexdigest()[:32]


def _in_batches(encode: Callable[[list[str]], Array], texts: list[str], at_once: int) -> Array:
    if len(texts) <= _BATCH:
        return encode(texts)
    order = np.argsort([-len(text) for text in texts])  # Texts of one length need no padding.
    batches = [[texts[at] for at in order[start : start + _BATCH]] for start in range(0, len(texts), _BATCH)]
    with ThreadPoolExecutor(at_once) as threads:
        return np.concatenate(list(threads.map(encode, batches)))[order.argsort()]

"""Text to unit vectors: what every encoder shares, and the default one."""

import logging
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from agentkit.errors import AgentKitError, InputError, ModelError
from agentkit.knowledge.store.log import Array
from agentkit.models import hub

DEFAULT = "Xenova/all-MiniLM-L6-v2"
WEIGHTS, _TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
_WINDOW = 256  # Tokens; the length that the default model was published with.
_PARALLEL = 1000  # Characters from which starting threads pays: about 10 ms of work.


@runtime_checkable
class Encoder(Protocol):
    """What a knowledge base needs of an embedding model.

    It may also have `encode_query(texts)`, if questions are encoded differently from what is stored,
    and `window` or `count_tokens(text)` or both, so that passages are cut to fit.
    """

    name: str

    def encode(self, texts: Sequence[str]) -> ArrayLike:
        """Give one vector for each text."""


def embed(encoder: Encoder, texts: Sequence[str], query: bool = False) -> Array:
    """Encode texts to store, or with `query` questions and their words. Check and scale the vectors."""
    if not len(texts):
        return np.zeros((0, 0), np.float32)
    encode = getattr(encoder, "encode_query", encoder.encode) if query else encoder.encode
    try:
        given = encode(list(texts))
    except AgentKitError:
        raise
    except Exception as error:
        raise ModelError(f"The encoder {encoder.name} failed: {error}") from error
    vectors = _checked(encoder.name, given, texts)
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))


def _checked(name: str, given: Any, texts: Sequence[str]) -> Array:
    rule = f"The encoder {name} must give one vector of finite numbers for each text"
    try:
        vectors = np.asarray(given, np.float32)
    except (TypeError, ValueError, RuntimeError):
        raise ModelError(f"{rule}, all of one length.") from None
    if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
        raise ModelError(f"{rule}. For {len(texts)} it gave an array of shape {vectors.shape}.")
    if not (finite := np.isfinite(np.einsum("ij,ij->i", vectors, vectors))).all():
        raise ModelError(f"{rule}. For {texts[finite.argmin()]!r:.60} it gave NaN, infinity or huge values.")
    return vectors


def cores() -> int:
    """Give the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class BuiltIn(ABC):
    """An encoder with a prefix for questions and one for what is stored, and vectors of one length."""

    def __init__(self, name: str, query_prefix: str, passage_prefix: str) -> None:
        for label, value in (
            ("name", name),
            ("query_prefix", query_prefix),
            ("passage_prefix", passage_prefix),
        ):
            if not isinstance(value, str) or (label == "name" and not value.strip()):
                raise InputError(f"An encoder's {label} must be text, not {value!r:.60}.")
        self.name = name
        self._prefixes = query_prefix, passage_prefix
        self._dimension = 0

    @property
    def prefixes(self) -> tuple[str, str]:
        """What goes before a question, and before a passage or a name."""
        return self._prefixes

    def encode(self, texts: Sequence[str]) -> Array:
        """Give a vector for each passage or name."""
        return self._guarded(texts, query=False)

    def encode_query(self, texts: Sequence[str]) -> Array:
        """Give a vector for each question."""
        return self._guarded(texts, query=True)

    def _guarded(self, texts: Sequence[str], query: bool) -> Array:
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise InputError(f"An encoder takes a list of strings, not {texts!r:.60}.")
        if not len(texts):
            return np.zeros((0, self._dimension), np.float32)
        vectors = _checked(self.name, self._encode(self.prefixes[not query], texts, query), texts)
        self._dimension = self._dimension or vectors.shape[1]
        if vectors.shape[1] != self._dimension:
            raise ModelError(
                f"The encoder {self.name} gave {vectors.shape[1]} dimensions, and {self._dimension} before."
            )
        return vectors

    @abstractmethod
    def _encode(self, prefix: str, texts: Sequence[str], query: bool) -> ArrayLike: ...

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class OnnxEncoder(BuiltIn):
    """A mean-pooled int8 model from the Hugging Face hub or a folder, loaded on first use."""

    window = _WINDOW

    def __init__(self, name: str = DEFAULT, *, query_prefix: str = "", passage_prefix: str = "") -> None:
        super().__init__(name, query_prefix, passage_prefix)
        self._lock = threading.Lock()
        self._parts: tuple[Any, Any, list[str]] | None = None

    @property
    def is_downloaded(self) -> bool:
        """Whether loading needs no network."""
        return all(hub.at_hand(self.name, file) for file in (WEIGHTS, _TOKENIZER))

    def count_tokens(self, text: str) -> int:
        """Give the length of a passage as `window` counts it, the prefix and the model's marks included."""
        return len(self._counter.encode(self.prefixes[1] + text))

    def _encode(self, prefix: str, texts: Sequence[str], query: bool) -> Array:
        """Encode one text at a time: in int8, a batch changes each vector, and is no quicker on a CPU."""
        with self._lock:
            self._parts = self._parts or self._load()
        cut = [prefix + text[: 16 * _WINDOW] for text in texts]
        lengths = np.fromiter(map(len, cut), int)
        if len(cut) == 1 or lengths.sum() + 20 * len(cut) < _PARALLEL:  # A call costs as 20 characters do.
            return np.array([self._vector(text) for text in cut])
        order = (-lengths).argsort()  # So that no core is left with a long text while the others idle.
        with ThreadPoolExecutor(cores()) as threads:
            return np.array(list(threads.map(self._vector, [cut[at] for at in order])))[order.argsort()]

    def _vector(self, text: str) -> Array:
        assert self._parts
        session, tokenizer, inputs = self._parts
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return np.asarray(session.run(None, {name: feed[name] for name in inputs})[0][0].sum(axis=0))

    def _load(self) -> tuple[Any, Any, list[str]]:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Requests and texts run side by side instead.
        session = onnxruntime.InferenceSession(self._file(WEIGHTS), options, ["CPUExecutionProvider"])
        tokenizer = self._tokenizer()
        tokenizer.enable_truncation(_WINDOW)
        return session, tokenizer, [given.name for given in session.get_inputs()]

    @cached_property
    def _counter(self) -> Any:
        return self._tokenizer()

    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(self._file(_TOKENIZER))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    def _file(self, file: str) -> str:
        try:
            if file == WEIGHTS and not (Path(self.name).is_dir() or hub.at_hand(self.name, file)):
                logging.getLogger("agentkit").warning("Downloading the encoder %s, once.", self.name)
            return hub.fetch(self.name, file)
        except Exception as error:
            raise ModelError(
                f"The encoder {self.name} could not be fetched ({type(error).__name__}). Offline, "
                f"give encoder= a folder that holds {WEIGHTS} and {_TOKENIZER}, or use encoder=None."
            ) from error


@cache
def onnx_encoder(name: str, query_prefix: str = "", passage_prefix: str = "") -> OnnxEncoder:
    """Give the one copy of a model that every knowledge base in this process shares."""
    return OnnxEncoder(name, query_prefix=query_prefix, passage_prefix=passage_prefix)

"""Text to unit vectors."""

import logging
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from agentkit.errors import AgentKitError, ModelError
from agentkit.knowledge.store.log import Array

DEFAULT = "Xenova/all-MiniLM-L6-v2"
_FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
_WINDOW = 256  # Tokens; the length that the default model was published with.
_PARALLEL = 32  # Texts from which starting threads pays.


@runtime_checkable
class Encoder(Protocol):
    """What a knowledge base needs of an embedding model."""

    name: str

    def encode(self, texts: Sequence[str]) -> ArrayLike:
        """Give one vector for each text."""


def embed(encoder: Encoder, texts: Sequence[str], query: bool = False) -> Array:
    """Encode texts, check the result and scale it to unit length."""
    try:
        vectors = np.asarray(encoder.encode(list(texts)), np.float32)
    except AgentKitError:
        raise
    except Exception as error:
        raise ModelError(f"The encoder {encoder.name} failed: {error}") from error
    if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
        raise ModelError(f"The encoder {encoder.name} must give one vector of finite numbers for each text.")
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))


class OnnxEncoder:
    """A mean-pooled int8 model from the Hugging Face hub or a folder, loaded on first use."""

    window = _WINDOW

    def __init__(self, name: str) -> None:
        self.name = name
        self._lock = threading.Lock()
        self._parts: tuple[Any, Any, list[str]] | None = None

    def encode(self, texts: Sequence[str]) -> Array:
        """Encode one text at a time: in int8, a batch changes each vector, and is no quicker on a CPU."""
        with self._lock:
            self._parts = self._parts or self._load()
        if len(texts) < _PARALLEL:
            return np.array([self._encode(text) for text in texts])
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            return np.array(list(threads.map(self._encode, texts)))

    def count_tokens(self, text: str) -> int:
        """Give the length of a text as `window` counts it, the model's own marks included."""
        return len(self._counter.encode(text))

    @cached_property
    def _counter(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(self._file(_FILES[1]))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    def _encode(self, text: str) -> Array:
        assert self._parts
        session, tokenizer, inputs = self._parts
        ids = np.array([tokenizer.encode(text[: 16 * _WINDOW]).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return np.asarray(session.run(None, {name: feed[name] for name in inputs})[0][0].sum(axis=0))

    def _load(self) -> tuple[Any, Any, list[str]]:
        import onnxruntime
        from tokenizers import Tokenizer

        model, vocabulary = map(self._file, _FILES)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Requests and texts run side by side instead.
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_file(vocabulary)
        tokenizer.no_padding()
        tokenizer.enable_truncation(_WINDOW)
        return session, tokenizer, [given.name for given in session.get_inputs()]

    def _file(self, file: str) -> str:
        if Path(self.name).is_dir():
            return str(Path(self.name, file))
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        try:
            if isinstance(cached := try_to_load_from_cache(self.name, file), str):
                return cached
            if file == _FILES[0]:
                logging.getLogger("agentkit").warning("Downloading the encoder %s, once.", self.name)
            return hf_hub_download(self.name, file)
        except Exception as error:
            raise ModelError(
                f"The encoder {self.name} could not be downloaded ({type(error).__name__}). Offline, "
                f"give encoder= a folder that holds {' and '.join(_FILES)}, or use encoder=None."
            ) from error


@cache
def onnx_encoder(name: str) -> OnnxEncoder:
    """Give the one copy of a model that every knowledge base in this process shares."""
    return OnnxEncoder(name)

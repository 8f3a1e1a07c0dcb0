"""The few tools, of many, that a request is likely to need."""

import math
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from cachetools import LRUCache

from agentkit.knowledge.excerpts.web import terms_of
from agentkit.knowledge.search.encoder import DEFAULT, Encoder, embed, onnx_encoder
from agentkit.knowledge.search.words import label_words
from agentkit.knowledge.store.log import Array
from agentkit.models.protocol import ToolSpec

_WORDS = 0.3  # The weight of the best match of words beside a cosine, from the benchmark's dev half.
_SATURATION, _LENGTH = 1.2, 0.75  # BM25's k1 and b, at their usual values.
_READ = 4000  # Characters of a tool. The default encoder reads about a quarter as many.
_END = 500  # Characters from each end of a long request: together, what the encoder reads.

# By encoder and text, so that an agent that is made for each request does not embed its tools again.
_VECTORS: LRUCache[tuple[Encoder, str], Array] = LRUCache(10_000)  # 15 MB with the default encoder.
_LOCK = threading.Lock()


class Shortlist:
    """Ranks tools by the encoder's likeness to a request, and by the rare words that they share with it."""

    def __init__(self, specs: Sequence[ToolSpec], encoder: Encoder | None = None) -> None:
        self._specs = list(specs)
        self._encoder = encoder or onnx_encoder(DEFAULT)
        self._index: tuple[Array, dict[str, tuple[Array, Array]]] | None = None

    def pick(self, text: str, k: int) -> list[ToolSpec]:
        """Give the `k` likeliest tools, best first. The first call embeds them all."""
        if len(self._specs) <= k:
            return list(self._specs)
        vectors, postings = self._index or self._build()
        if len(text) > 2 * _END:  # What is asked comes before or after what is pasted.
            text = f"{text[:_END]} … {text[-_END:]}"
        matched = np.zeros(len(vectors))
        for term in sorted(terms_of(text) & postings.keys()):
            matched[postings[term][0]] += postings[term][1]
        likeness = vectors @ embed(self._encoder, [text], query=True)[0]
        scores = likeness + _WORDS * matched / (matched.max() or 1)
        return [self._specs[at] for at in (-scores).argsort(kind="stable")[:k]]

    def _build(self) -> tuple[Array, dict[str, tuple[Array, Array]]]:
        with _LOCK:
            if self._index is None:
                texts = [_text(spec) for spec in self._specs]
                known: dict[str, Any] = {text: _VECTORS.get((self._encoder, text)) for text in texts}
                new = [text for text, vector in known.items() if vector is None]
                known.update(zip(new, embed(self._encoder, new), strict=True))
                _VECTORS.update({(self._encoder, text): known[text] for text in new})
                self._index = np.array([known[text] for text in texts]), _postings(texts)
            return self._index


def _text(spec: ToolSpec) -> str:
    name = " ".join(label_words(spec.name))
    return f"{name}: {spec.description[: _READ // 2]} {' '.join(_parameters(spec.parameters))}"[:_READ]


def _parameters(schema: Any) -> Iterator[str]:
    for name, part in schema.get("properties", {}).items():
        yield " ".join(label_words(name)) + ":"
        if isinstance(part, dict):
            yield str(part.get("description", ""))
            yield from map(str, part.get("enum") or ())


def _postings(texts: Sequence[str]) -> dict[str, tuple[Array, Array]]:
    """Give the tools that hold each term, and its BM25 weight in each."""
    counts = [Counter(term for word in text.split() for term in terms_of(word)) for text in texts]
    average = sum(own.total() for own in counts) / len(counts) or 1
    found = defaultdict[str, dict[int, float]](dict)
    for at, own in enumerate(counts):
        damping = _SATURATION * (1 - _LENGTH + _LENGTH * own.total() / average)
        for term, count in own.items():
            found[term][at] = count / (count + damping)
    return {
        term: (np.array(list(own)), np.array(list(own.values())) * math.log(1 + len(texts) / len(own)))
        for term, own in found.items()
    }

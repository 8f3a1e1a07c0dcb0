"""Vectors for questions and their words: cached, computed once, and batched when the encoder is busy."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait
from itertools import islice
from time import perf_counter

import numpy as np

from agentkit.errors import DeadlineError
from agentkit.knowledge.search.encoder import Encoder, OnnxEncoder, embed
from agentkit.knowledge.store.log import Array
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.memo import Memo
from agentkit.runtime.threads import DaemonPool

_BYTES = 8 << 20  # About 4,000 of the default encoder's vectors.
_CALLS = 4  # To one encoder at a time. Texts that arrive meanwhile go together in the next.
_BATCH, _BACKLOG = 128, 2048  # Texts in one call; texts that wait for an encoder that may have hung.

_POOL = DaemonPool(256)


class Encoding:
    """One encoder's vectors. They outlast changes to the data, and go with the encoder."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._known: Memo[Array] = Memo("embeddings", _BYTES, lambda vector: vector.nbytes + 500)
        self._reset()

    def _reset(self) -> None:
        self._process, self._lock, self._calls = os.getpid(), threading.Lock(), 0
        self._wanted: dict[str, Future[Array]] = {}  # Waiting, or being encoded.
        self._waiting: dict[str, None] = {}
        self._begun: list[float] = []  # When each call in progress began.
        self._lasted = (0.0, 0.0)  # The last two calls. The first of all is slow, as it loads the model.

    def is_late_for(self, deadline: Deadline) -> bool:
        """Say whether the encoder has been too slow, or been silent too long, to be worth waiting for."""
        now = perf_counter()
        return max(min(self._lasted), now - min(self._begun, default=now)) > deadline.left

    def known(self, texts: Sequence[str]) -> list[Array | None]:
        """Give the vectors that are cached."""
        return list(map(self._known.peek, texts))

    def complete(self, texts: Sequence[str], known: list[Array | None], deadline: Deadline) -> Array:
        """Give all the vectors, or raise DeadlineError. Those that come late still serve the next request."""
        new = [text for text, vector in zip(texts, known, strict=True) if vector is None]
        if self._process != os.getpid():
            self._reset()
        with self._lock:
            if len(self._waiting) > _BACKLOG and deadline.timeout is not None:
                raise DeadlineError("The encoder is too far behind.")
            for text in new:
                if text not in self._wanted:
                    self._wanted[text], self._waiting[text] = Future(), None
            futures = {text: self._wanted[text] for text in new}
            # A local ONNX model gains nothing from a batch, so each caller that can wait runs it itself.
            inline = deadline.timeout is None and isinstance(self.encoder, OnnxEncoder)
            late = self.is_late_for(deadline)
            self._calls += (starts := bool(self._waiting) and (inline or self._calls < _CALLS))
        if starts:
            self._work() if inline else _POOL.start(self._work, lambda _: None)
        if wait(futures.values(), 0 if late else deadline.timeout).not_done:
            raise DeadlineError("The deadline passed.")
        return np.array([futures[t].result() if v is None else v for t, v in zip(texts, known, strict=True)])

    def vectors(self, texts: Sequence[str]) -> Array:
        """Give vectors, however long that takes."""
        return self.complete(texts, self.known(texts), Deadline())

    def _work(self) -> None:
        while batch := self._next():
            self._begun.append(began := perf_counter())
            try:
                vectors, failure = embed(self.encoder, batch, query=True), None
                for text, vector in zip(batch, vectors, strict=True):
                    self._known.put(text, vector.copy())
            except BaseException as error:  # Each caller raises it.
                failure = error
            with self._lock:
                self._begun.remove(began)
                self._lasted = self._lasted[1], perf_counter() - began
                futures = list(map(self._wanted.pop, batch))
            for at, future in enumerate(futures):
                future.set_exception(failure) if failure else future.set_result(vectors[at])

    def _next(self) -> list[str]:
        with self._lock:
            batch = list(islice(self._waiting, _BATCH))
            for text in batch:
                del self._waiting[text]
            self._calls -= not batch
            return batch

"""Vectors for questions and their words: cached, computed once, and batched when the encoder is busy."""

import math
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from itertools import islice
from time import perf_counter

import numpy as np
from xxhash import xxh3_128_digest

from agentkit.errors import DeadlineError, ModelError
from agentkit.knowledge.search.encoder import Encoder, OnnxEncoder, embed
from agentkit.knowledge.store.log import Array
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.memo import Memo
from agentkit.runtime.threads import DaemonPool

_BYTES = 8 << 20  # About 4,000 of the default encoder's vectors.
_CALLS = 4  # To one encoder at a time. Texts that arrive meanwhile go together in the next.
_BATCH, _BACKLOG = 128, 2048  # Texts in one call; texts that wait for an encoder that may have hung.
_HUNG = 30  # Seconds after which a call is written off, and its texts and its place go to another.
_DOWN = 3  # Texts that fail alone, one after another, before the encoder is blamed and not they.

_POOL = DaemonPool(256)


class Encoding:
    """One encoder's vectors. They outlast changes to the data, and go with the encoder."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._known: Memo[Array] = Memo("embeddings", _BYTES, lambda vector: vector.nbytes + 500)
        self._reset()

    def _reset(self) -> None:
        self._process, self._lock, self._workers = os.getpid(), threading.Lock(), 0
        self._waiting: dict[str, Future[Array]] = {}
        self._calls: dict[float, dict[str, Future[Array]]] = {}  # In progress, by when they began.
        self._lasted = (0.0, 0.0)  # The last two calls. The first of all is slow, as it loads the model.
        self._answered = -math.inf  # When the latest call that has ended began.

    def known(self, texts: Sequence[str]) -> list[Array | None]:
        """Give the vectors that are cached."""
        return [self._known.peek(_key(text)) for text in texts]

    def is_late_for(self, deadline: Deadline) -> bool:
        """Say whether the encoder has been too slow, or been silent too long, to be worth waiting for."""
        now = perf_counter()
        silent = min((began for began in list(self._calls) if began > self._answered), default=now)
        return max(min(self._lasted), now - silent) > deadline.left

    def complete(self, texts: Sequence[str], known: list[Array | None], deadline: Deadline) -> Array:
        """Give all the vectors, or raise DeadlineError. Those that come late still serve the next request."""
        if self._process != os.getpid():
            self._reset()
        # A local ONNX model gains nothing from a batch, so each caller that can wait runs it itself.
        inline = deadline.timeout is None and isinstance(self.encoder, OnnxEncoder)
        with self._lock:
            for began in [began for began in self._calls if perf_counter() - began > _HUNG]:
                del self._calls[began]
                self._workers -= 1
            room = len(self._waiting) < _BACKLOG or deadline.timeout is None
            futures = {
                t: self._future(t) for t, vector in zip(texts, known, strict=True) if vector is None and room
            }
            late = self.is_late_for(deadline)
            self._workers += (starts := bool(self._waiting) and (inline or self._workers < _CALLS))
        if starts:
            self._work() if inline else _POOL.start(self._work, lambda _: None)
        if not room or wait(futures.values(), 0 if late else deadline.timeout).not_done:
            raise DeadlineError("The deadline passed.")
        return np.array([futures[t].result() if v is None else v for t, v in zip(texts, known, strict=True)])

    def vectors(self, texts: Sequence[str]) -> Array:
        """Give vectors, however long that takes."""
        return self.complete(texts, self.known(texts), Deadline())

    def _future(self, text: str) -> Future[Array]:
        holder = next((batch for batch in self._calls.values() if text in batch), self._waiting)
        return holder.setdefault(text, Future())

    def _work(self) -> None:
        """Encode what is waiting, until nothing is or this worker is written off."""
        while True:
            with self._lock:
                if not (
                    batch := {text: self._waiting.pop(text) for text in [*islice(self._waiting, _BATCH)]}
                ):
                    self._workers -= 1
                    return
                self._calls[began := math.nextafter(max([perf_counter(), *self._calls]), math.inf)] = batch
            try:
                outcomes = list(self._outcomes(list(batch)))
            except BaseException:  # Ctrl-C, in a caller's own thread, is for that caller alone.
                self._end(began, batch, [ModelError("Encoding was interrupted.")] * len(batch), stop=True)
                raise
            if not self._end(began, batch, outcomes):
                return

    def _outcomes(self, texts: list[str]) -> Iterator[Array | Exception]:
        """Give each text's vector or error. One that the encoder refuses does not fail its batch."""
        try:
            yield from map(np.copy, embed(self.encoder, texts, query=True))
        except Exception as error:
            failures = 0 if len(texts) > 1 else _DOWN
            for text in texts:
                (outcome,) = self._outcomes([text]) if failures < _DOWN else [error]
                failures = failures + 1 if isinstance(outcome, Exception) else 0
                yield outcome

    def _end(
        self,
        began: float,
        batch: dict[str, Future[Array]],
        outcomes: Sequence[Array | Exception],
        stop: bool = False,
    ) -> bool:
        for text, outcome in zip(batch, outcomes, strict=True):
            if not isinstance(outcome, Exception):
                self._known.put(_key(text), outcome)
        with self._lock:
            self._lasted, self._answered = (
                (self._lasted[1], perf_counter() - began),
                max(self._answered, began),
            )
            counted = self._calls.pop(began, None) is not None
            self._workers -= counted and stop
        for future, outcome in zip(batch.values(), outcomes, strict=True):
            future.set_exception(outcome) if isinstance(outcome, Exception) else future.set_result(outcome)
        return counted


def _key(text: str) -> bytes:
    return xxh3_128_digest(text.encode())

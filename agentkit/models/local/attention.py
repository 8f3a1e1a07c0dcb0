"""Running a model on only the tokens that it has not seen, from the keys and values of the rest."""

import hashlib
from array import array
from typing import Any

import torch
import transformers
from cachetools import LRUCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

_BLOCK = 32  # Tokens in a kept block. Half a block is read again, on average, when a prompt comes back.
_CHUNK = 256  # Tokens in a pass. More is no quicker, and needs more memory.


def open_context(model: Any, cache_bytes: int) -> "Context":
    """Give the kind of context that suits the model's layers."""
    kinds = {type(layer) for layer in transformers.DynamicCache(config=model.config).layers}
    plain = kinds <= {DynamicLayer, DynamicSlidingWindowLayer}
    return ReusedContext(model, cache_bytes) if plain else Context(model)


class Context:
    """For a recurrent model, whose state cannot be wound back: it starts afresh and checks no guess."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._tokens: list[int] = []
        self._cache: Any = None

    def start(self, prompt: list[int]) -> int:
        """Begin a request, and say how many of its tokens need not be read."""
        self._tokens, self._cache = [], None
        return 0

    def logits(self, tokens: list[int], guess: list[int]) -> Any:
        """Give the scores of the token after `tokens`. `guess` is how they may go on."""
        new = tokens[len(self._tokens) :]
        for part in [[token] for token in new] if self._tokens else [new]:
            scores = self._read(part, 1)
        return scores[-1]

    def finish(self) -> None:
        """End a request, whether it was done or stopped."""

    def _read(self, tokens: list[int], keep: int) -> Any:
        ids = torch.tensor([tokens], device=self._model.device)
        result = self._model(ids, cache=self._cache, use_cache=True, logits_to_keep=keep)
        self._tokens += tokens
        self._cache = result.cache
        return result.logits[0, -keep:]


class ReusedContext(Context):
    """Keeps the last prompt whole, and blocks of earlier ones, each named by all tokens up to its end."""

    def __init__(self, model: Any, cache_bytes: int) -> None:
        super().__init__(model)
        self._cache = transformers.Cache(layer_class_to_replicate=_Layer)
        self._blocks: LRUCache[bytes, list[tuple[Any, Any]]] = LRUCache(cache_bytes, getsizeof=_size)
        self._scores: dict[int, Any] = {}

    def start(self, prompt: list[int]) -> int:
        known = prompt[:-1] if self._blocks.maxsize else []  # The last token is read for its scores.
        self._scores = {}
        self._rewind(_shared(self._tokens, known))
        for start, name in _names(known)[len(self._tokens) // _BLOCK :]:
            if name not in self._blocks:
                break
            self._rewind(start)
            for layer, block in zip(self._cache.layers, self._blocks[name], strict=True):
                layer.update(*block)
            self._tokens += known[start : start + _BLOCK]
        return len(self._tokens)

    def logits(self, tokens: list[int], guess: list[int]) -> Any:
        shared = _shared(self._tokens, tokens)
        if shared < len(tokens) or shared not in self._scores:
            self._rewind(min(shared, len(tokens) - 1))
            while len(tokens) - len(self._tokens) > _CHUNK:
                self._read(tokens[len(self._tokens) :][:_CHUNK], 1)
            scores = self._read(tokens[len(self._tokens) :] + guess, 1 + len(guess))
            self._scores = dict(enumerate(scores, len(tokens)))
        return self._scores[len(tokens)]

    def finish(self) -> None:
        self._rewind(len(self._tokens))  # A pass that was stopped has reached only some layers.
        if names := _names(self._tokens):
            names = names[: int(self._blocks.maxsize // _size(self._block(0)))]
        # Last to first, since a block is useless once one before it is evicted. Reading one renews it,
        # so those that are held go first, before new ones can push them out.
        for _, name in reversed(names):
            self._blocks.get(name)
        for start, name in reversed(names):
            if self._blocks.get(name) is None:
                self._blocks[name] = [(keys.clone(), values.clone()) for keys, values in self._block(start)]

    def _block(self, start: int) -> list[tuple[Any, Any]]:
        span = slice(start, start + _BLOCK)
        return [(layer.keys[..., span, :], layer.values[..., span, :]) for layer in self._cache.layers]

    def _rewind(self, length: int) -> None:
        del self._tokens[length:]
        for layer in self._cache.layers:
            layer.crop(length - layer.get_seq_length())


class _Layer(DynamicLayer):  # type: ignore[misc]
    """Grows in place, where its parent copies everything at each token. Masks apply any sliding window."""

    _room: tuple[Any, ...] = ()

    def update(self, keys: Any, values: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
        start = self.get_seq_length()
        end = start + keys.shape[-2]
        if not self._room or end > self._room[0].shape[-2]:
            self._room = tuple(t.new_empty(*t.shape[:-2], end * 3 // 2, t.shape[-1]) for t in (keys, values))
            if start:
                self._write(0, self.keys, self.values)
            self.device, self.is_initialized = keys.device, True
        self._write(start, keys, values)
        return self.keys, self.values

    def _write(self, start: int, keys: Any, values: Any) -> None:
        end = start + keys.shape[-2]
        self._room[0][..., start:end, :], self._room[1][..., start:end, :] = keys, values
        self.keys, self.values = (room[..., :end, :] for room in self._room)


def _names(tokens: list[int]) -> list[tuple[int, bytes]]:
    """Give the start and the name of each whole block."""
    digest, names = hashlib.blake2b(), []
    for start in range(0, len(tokens) - _BLOCK + 1, _BLOCK):
        digest.update(array("I", tokens[start : start + _BLOCK]))
        names.append((start, digest.digest()))
    return names


def _shared(first: list[int], second: list[int]) -> int:
    differing = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def _size(block: list[tuple[Any, Any]]) -> int:
    return sum(keys.nbytes + values.nbytes for keys, values in block)

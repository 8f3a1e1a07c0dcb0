"""Keeping a knowledge base's vectors and its encoder in step."""

from functools import partial
from types import EllipsisType
from typing import Any

import numpy as np

from agentkit.errors import InputError, StoreError
from agentkit.knowledge.live.replica import Write
from agentkit.knowledge.search.encoder import DEFAULT, Encoder, OnnxEncoder, embed, onnx_encoder
from agentkit.knowledge.store.database import get_meta, set_meta

Choice = Encoder | str | EllipsisType | None
Stamp = dict[str, Any] | None
"""What the store records of its encoder: `name`, `onnx` and `probe`. None until something is added."""

_PROBE = "Which encoder is this?"
_SAME = 0.99  # Int8 results differ a little between processors.


class Embedding:
    """The user's choice of encoder, checked against each snapshot: `reindex` changes the stored one."""

    def __init__(self, choice: Choice) -> None:
        self._choice = _resolve(choice)
        self._checked: list[tuple[Stamp, Encoder | None]] = []

    def encoder(self, stamp: Stamp) -> Encoder | None:
        """Give the encoder that fits vectors with this stamp."""
        for known, encoder in reversed(self._checked):
            if known is stamp or known == stamp:
                return encoder
        encoder = _stored(stamp) if self._choice is ... else self._choice
        if encoder and stamp and stamp["name"]:
            _check(encoder, stamp)
        self._checked.append((stamp, encoder))
        return encoder

    def embed_new(self, write: Write) -> None:
        """Embed the names and passages that a write added, and any that were added with embedding off."""
        connection, stamp, known = write.connection, write.before.encoder, write.before.mark.terms
        encoder, skipped = self.encoder(stamp), get_meta(connection, "unembedded")
        if not stamp or (encoder and not stamp["name"]):
            set_meta(connection, "encoder", stamp := _stamp(encoder))
            self._checked.append((stamp, encoder))
        if encoder:
            write.embed(partial(embed, encoder), known if skipped is None else skipped)
            if skipped is not None:
                set_meta(connection, "unembedded", None)
                write.rebuild = True
        elif skipped is None:
            set_meta(connection, "unembedded", known)

    def replace(self, write: Write, choice: Encoder | str | None) -> None:
        """Embed everything with another encoder. Requests on older snapshots keep theirs."""
        encoder = _resolve(choice)
        assert encoder is not ...
        stamp = _stamp(encoder)
        write.connection.execute("DELETE FROM vectors")
        set_meta(write.connection, "encoder", stamp)
        set_meta(write.connection, "unembedded", None if encoder else 0)
        if encoder:
            write.embed(partial(embed, encoder), 0)
        write.rebuild = True
        self._checked.append((stamp, encoder))


def _resolve(choice: Choice) -> Encoder | EllipsisType | None:
    encoder = onnx_encoder(choice) if isinstance(choice, str) else choice
    if not (encoder is None or encoder is ... or isinstance(encoder, Encoder)):
        raise InputError(
            f"encoder must be a model id, a folder, None, or have `name` and `encode`; got {choice!r:.80}."
        )
    return encoder


def _stored(stamp: Stamp) -> Encoder | None:
    if stamp is None:
        return onnx_encoder(DEFAULT)
    if stamp["name"] and not stamp["onnx"]:
        raise StoreError(
            f"The knowledge base was embedded by the encoder {stamp['name']!r}. Pass it as encoder=, "
            "or pass encoder=None to work without one."
        )
    return onnx_encoder(stamp["name"]) if stamp["name"] else None


def _stamp(encoder: Encoder | None) -> Stamp:
    if encoder is None:
        return {"name": None}
    probe = np.round(embed(encoder, [_PROBE])[0].astype(float), 4).tolist()
    return {"name": encoder.name, "onnx": isinstance(encoder, OnnxEncoder), "probe": probe}


def _check(encoder: Encoder, stamp: dict[str, Any]) -> None:
    """Refuse an encoder other than the one that made the stored vectors. A copy of it elsewhere is fine."""
    if isinstance(encoder, OnnxEncoder) and encoder.name == stamp["name"]:
        return
    (probe,) = embed(encoder, [_PROBE])
    if len(probe) != len(stamp["probe"]) or probe @ stamp["probe"] < _SAME:
        raise StoreError(
            f"The knowledge base was embedded by {stamp['name']!r} ({len(stamp['probe'])} dimensions), and "
            f"{encoder.name!r} ({len(probe)}) gives other vectors. "
            "Open it with the first, then call reindex()."
        )

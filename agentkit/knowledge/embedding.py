"""Keeping a knowledge base's vectors and its encoder in step."""

import os
from collections.abc import Sequence
from functools import partial
from types import EllipsisType
from typing import Any

import numpy as np

from agentkit.errors import InputError, StoreError
from agentkit.knowledge.live.replica import Write
from agentkit.knowledge.search.encoder import DEFAULT, BuiltIn, Encoder, embed, onnx_encoder
from agentkit.knowledge.search.encoder_names import check_name, describe, kind_of, resolve, restore
from agentkit.knowledge.search.encoders import Function
from agentkit.knowledge.store.database import get_meta, set_meta
from agentkit.knowledge.store.log import Array

Named = Encoder | Function | str | os.PathLike[str] | None
Choice = Named | EllipsisType
Stamp = dict[str, Any] | None
"""What the store records of its encoder: its description and a `probe`. None until something is added."""

_PROBE = "Which encoder is this?"
_ANY_DIMENSION = 3072  # For checking a factory string while there is no encoder: every usual size divides it.
_LOCAL = ("onnx", "sentence-transformers")
_SAME = 0.99  # Int8 results differ a little between processors.


class Embedding:
    """The user's choice of encoder, checked against each snapshot: `reindex` changes the stored one."""

    def __init__(self, choice: Choice) -> None:
        if isinstance(choice, str):
            check_name(choice)  # It is looked up later, as the stamp may know it.
        self._choice = choice if isinstance(choice, str | EllipsisType | None) else resolve(choice)
        self._checked: list[tuple[Stamp, BuiltIn | None]] = []

    def encoder(self, stamp: Stamp) -> BuiltIn | None:
        """Give the encoder that fits vectors with this stamp."""
        for known, encoder in reversed(self._checked):
            if known is stamp or known == stamp:
                return encoder
        if self._choice is ...:
            encoder = onnx_encoder(DEFAULT) if stamp is None else restore(stamp) if stamp["name"] else None
        else:
            encoder = None if self._choice is None else resolve(self._choice, stamp)
        if encoder and stamp and stamp["name"]:
            _check(encoder, stamp)
        self._checked.append((stamp, encoder))
        return encoder

    def knows(self, stamp: Stamp) -> bool:
        """Say whether `encoder` can answer without calling one."""
        return any(known is stamp or known == stamp for known, _ in reversed(self._checked))

    def embed_new(self, write: Write) -> None:
        """Embed the names and passages that a write added, and any that were added with embedding off."""
        connection, stamp, known = write.connection, write.before.encoder, write.before.mark.terms
        encoder, skipped = self.encoder(stamp), get_meta(connection, "unembedded")
        if not stamp or (encoder and not stamp["name"]):
            set_meta(connection, "encoder", stamp := _stamp(encoder))
            self._checked.append((stamp, encoder))
        if encoder:
            write.embed(partial(_embed, encoder, stamp), known if skipped is None else skipped)
            if skipped is not None:
                set_meta(connection, "unembedded", None)
                write.rebuild = True
        elif skipped is None:
            set_meta(connection, "unembedded", known)

    def reindex(self, write: Write, choice: Choice, index: str | EllipsisType | None) -> None:
        """Change the encoder, the factory string of the vector index, or both."""
        if index is not ...:
            if not (index is None or isinstance(index, str)):
                raise InputError(f"index must be a FAISS factory string or None, not {index!r:.80}.")
            set_meta(write.connection, "index", index)
        if choice is ...:
            stamp = write.before.encoder
            _check_index(get_meta(write.connection, "index"), stamp or _stamp(self.encoder(stamp)))
        else:
            self._replace(write, choice)
        write.rebuild = True

    def _replace(self, write: Write, choice: Named) -> None:
        """Embed everything with another encoder. Requests on older snapshots keep theirs."""
        encoder = None if choice is None else resolve(choice)
        stamp = _stamp(encoder)
        _check_index(get_meta(write.connection, "index"), stamp)
        write.connection.execute("DELETE FROM vectors")
        set_meta(write.connection, "encoder", stamp)
        set_meta(write.connection, "unembedded", None if encoder else 0)
        if encoder:
            write.embed(partial(_embed, encoder, stamp), 0)
        self._checked.append((stamp, encoder))


def _check_index(factory: str | None, stamp: Stamp) -> None:
    if factory is not None:
        from agentkit.knowledge.search.coarse import parse

        parse(factory, len(stamp["probe"]) if stamp and stamp["name"] else _ANY_DIMENSION)


def _stamp(encoder: BuiltIn | None) -> Stamp:
    if encoder is None:
        return {"name": None}
    return describe(encoder) | {"probe": np.round(embed(encoder, [_PROBE])[0].astype(float), 4).tolist()}


def _check(encoder: BuiltIn, stamp: dict[str, Any]) -> None:
    """Refuse an encoder other than the one that made the stored vectors. A copy of it elsewhere is fine."""
    given, prefix = describe(encoder), stamp.get("prefixes", ["", ""])[1]
    if given["name"] == stamp["name"] and given["kind"] and given["prefixes"][1] != prefix:
        raise StoreError(
            f"The knowledge base was embedded with the passage prefix {prefix!r}, not "
            f"{given['prefixes'][1]!r}. Open it with the first, then call reindex()."
        )
    if given["kind"] in _LOCAL and (given["kind"], given["name"]) == (kind_of(stamp), stamp["name"]):
        return  # So that opening loads no model.
    (probe,) = embed(encoder, [_PROBE])
    if len(probe) != len(stamp["probe"]) or probe @ stamp["probe"] < _SAME:
        raise _mismatch(encoder, len(probe), stamp)


def _embed(encoder: BuiltIn, stamp: Stamp, texts: Sequence[str]) -> Array:
    vectors = embed(encoder, texts)
    if stamp and vectors.shape[1] != len(stamp["probe"]):  # A folder may hold another model by now.
        raise _mismatch(encoder, vectors.shape[1], stamp)
    return vectors


def _mismatch(encoder: BuiltIn, dimension: int, stamp: dict[str, Any]) -> StoreError:
    return StoreError(
        f"The knowledge base was embedded by {stamp['name']!r} ({len(stamp['probe'])} dimensions), and "
        f"{encoder.name!r} ({dimension}) gives other vectors. Open it with the first, then call reindex()."
    )

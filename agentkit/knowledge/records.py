"""The plain records that go into a knowledge base and come out of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple, Self
from urllib.parse import unquote


class _Fixed(str):
    """Text whose attributes stay as they were made, so that cached results can share it."""

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{self!r} cannot be changed. Make another.")


class Entity(_Fixed):
    """A name with an identity. Entities with the same `id` are one, and namesakes stay apart.

    It is a string, its name. Without an `id` the name is the identity, as for a plain string.
    """

    id: str | None = None
    types: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()

    def __new__(
        cls,
        name: str,
        id: str | int | None = None,
        types: str | Iterable[str] = (),
        aliases: str | Iterable[str] = (),
    ) -> Self:
        self = super().__new__(cls, name)
        vars(self).update(
            id=None if id is None else str(id),
            types=(types,) if isinstance(types, str) else tuple(types),
            aliases=(aliases,) if isinstance(aliases, str) else tuple(aliases),
        )
        return self

    def __eq__(self, other: object) -> bool:
        return str.__eq__(self, other) is True and (not isinstance(other, Entity) or self.id == other.id)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def __repr__(self) -> str:
        return f"Entity({str(self)!r}, id={self.id!r})"


def local_name(iri: str) -> str:
    """Give the readable end of an IRI, which names an entity that has no label."""
    end = iri.rstrip("/#").replace("#", "/").rpartition("/" if "/" in iri or "#" in iri else ":")[2]
    return unquote(end).strip() or iri


class Literal(_Fixed):
    """Text that is a value and names nothing, with an optional language tag or datatype."""

    language: str | None = None
    datatype: str | None = None

    def __new__(cls, text: str, language: str | None = None, datatype: str | None = None) -> Self:
        self = super().__new__(cls, text)
        vars(self).update(language=language, datatype=datatype)
        return self


Value = str | int | float | bool | Decimal | date | datetime | time


class _NoProperties(dict[str, Any]):
    """An empty dict that stays empty, so that all facts and cached copies of them can share it."""

    def _refuse(self, *_: object, **__: object) -> Any:
        raise TypeError("A fact cannot be changed. Make another with fact._replace(properties=...).")

    __setitem__ = __ior__ = setdefault = update = _refuse


NO_PROPERTIES: Mapping[str, Any] = _NoProperties()


class Fact(NamedTuple):
    """One stated edge. Facts that differ only in their properties are parallel edges."""

    subject: Value
    relation: str
    object: Value
    properties: Mapping[str, Any] = NO_PROPERTIES
    sources: tuple[str, ...] = ()

    def __hash__(self) -> int:
        return hash(self[:3])

    def __str__(self) -> str:
        return f"{self.subject} {self.relation} {self.object}"


@dataclass(frozen=True, slots=True)
class Document:
    """A text to search. Adding it replaces the document with the same id in the same source."""

    id: str
    text: str
    title: str = ""


@dataclass(frozen=True, slots=True)
class Relation:
    """Words for a relation whose name does not say what it means, such as `P57`."""

    name: str
    description: str


class Passage(NamedTuple):
    """A part of a document that bears on the question."""

    document: str
    text: str
    source: str
    score: float
    title: str = ""
    start: int = 0  # Where the text begins in its document, in characters.
    headings: tuple[str, ...] = ()  # The sections that it lies in, outermost first.
    page: int | None = None  # Counted from 1, in a document that has pages.

    @property
    def end(self) -> int:
        """Where the text ends in its document."""
        return self.start + len(self.text)


class Answer(NamedTuple):
    """One answer, with the path of facts that leads to it."""

    text: str
    confidence: float
    facts: tuple[Fact, ...] = ()
    predicted: bool = False
    value: Any = None  # What `text` spells: an Entity, a name, a number, a date.

    def __str__(self) -> str:
        return self.text

"""Turning triples, entities and documents into rows of terms."""

import re
from collections.abc import Iterable, Iterator, Mapping

from agentkit.errors import InputError
from agentkit.knowledge import values
from agentkit.knowledge.records import Document, Entity, Relation
from agentkit.knowledge.store import terms
from agentkit.knowledge.store.terms import Term

Statement = tuple[Term, Term, Term, str]
"""Subject, relation, object and properties."""

MAX_VALUE = 1_000_000  # Characters in one name or value; longer text is a Document.
_PASSAGE = 900  # Characters: about 200 English tokens, inside the default encoder's window of 256.
_BREAKS = [re.compile(mark) for mark in (r"\n\s*\n", r"[.!?]\s|[。！？]", r"\s")]

FIRST_PASSAGE = '{"start":0}'
NAMED, ALIASED, TYPED, HOLDS = ((terms.BUILTIN, text) for text in ("name", "alias", "type", "passage"))


def statements(items: Iterable[object]) -> Iterator[Statement]:
    """Give what each item states."""
    for number, item in enumerate(items, 1):
        if type(item) is tuple and len(item) == 3:
            subject, relation, target = item
            # Most data is plain names, and this path loads them in half the time.
            if type(subject) is type(relation) is type(target) is str and (
                subject.strip()
                and relation.strip()
                and target.strip()
                and len(target) <= MAX_VALUE >= len(subject)
            ):
                yield (values.NAME, subject), (terms.RELATION, relation), (values.NAME, target), ""
                continue
        try:
            yield from _stated_by(item)
        except InputError as error:
            raise InputError(f"Item {number}: {error}") from None


def fact_terms(item: object) -> Statement:
    """Give the terms of one triple or Fact."""
    if not isinstance(item, tuple | list) or not 3 <= len(item) <= 5:
        raise InputError(
            f"expected (subject, relation, object), with an optional dict of properties, not {item!r:.80}."
        )
    subject, relation, target = item[:3]
    properties = item[3] if len(item) > 3 else {}
    if not isinstance(relation, str) or not relation.strip():
        raise InputError(f"the relation must be a name, not {relation!r:.80}.")
    if not isinstance(properties, Mapping):
        raise InputError(f"the fourth part of a fact is a dict of properties, not {properties!r:.80}.")
    kind = (
        f"{terms.RELATION}^{relation.id}" if isinstance(relation, Entity) and relation.id else terms.RELATION
    )
    return _term(subject), (kind, str(relation)), _term(target), values.encode_properties(properties)


def _stated_by(item: object) -> Iterator[Statement]:
    if isinstance(item, Document):
        yield from _passages(item)
    elif isinstance(item, Entity):
        yield from _labels(item)
    elif isinstance(item, Relation):
        _, relation, (_, description), _ = fact_terms(("-", item.name, item.description))
        yield relation, (terms.BUILTIN, "description"), (terms.DESCRIPTION, description), ""
    else:
        yield fact_terms(item)
        for end in item[:3:2]:  # type: ignore[index]
            if isinstance(end, Entity):
                yield from _labels(end)


def _term(value: object) -> Term:
    if isinstance(value, Entity) and value.id is not None:
        return terms.ID, value.id
    kind, text = values.encode(value)
    if kind == values.NAME and not text.strip():
        raise InputError("a name cannot be empty.")
    if len(text) > MAX_VALUE:
        raise InputError(f"a value has {len(text):,} characters; the limit is {MAX_VALUE:,}. Use a Document.")
    return kind, text


def _labels(entity: Entity) -> Iterator[Statement]:
    node = _term(entity)
    if entity.id is not None and entity.strip():
        yield node, NAMED, _term(str(entity)), ""
    for name in entity.types:
        yield node, TYPED, (terms.TYPE, _term(str(name))[1]), ""
    for alias in entity.aliases:
        yield node, ALIASED, (terms.ALIAS, _term(str(alias))[1]), ""


def _passages(document: Document) -> Iterator[Statement]:
    if not (isinstance(document.id, str | int) and str(document.id).strip()):
        raise InputError(f"a document needs an id, not {document.id!r:.80}.")
    if not (isinstance(document.text, str) and document.text.strip()):
        raise InputError(f"document {document.id!r} has no text.")
    title = " ".join(str(document.title or "").split())[:_PASSAGE]
    for start, passage in _split(document.text):
        text = f"{title}\n{passage}"
        yield (terms.DOCUMENT, str(document.id)), HOLDS, (terms.PASSAGE, text), f'{{"start":{start}}}'


def _split(text: str) -> Iterator[tuple[int, str]]:
    """Cut text at the last paragraph, else sentence, else word that ends inside each window."""
    start = 0
    while start < len(text):
        end = start + _PASSAGE
        if end < len(text):
            ends = (
                found.end()
                for mark in _BREAKS
                for found in [*mark.finditer(text, start + _PASSAGE // 3, end)][-1:]
            )
            end = next(ends, end)
        yield start, text[start:end]
        start = end

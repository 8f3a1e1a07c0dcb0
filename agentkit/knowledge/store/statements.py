"""Turning triples, entities and documents into rows of terms."""

from collections.abc import Iterable, Iterator, Mapping

from agentkit.errors import InputError
from agentkit.knowledge import values
from agentkit.knowledge.records import Document, Entity, Relation
from agentkit.knowledge.store import terms
from agentkit.knowledge.store.splitting import Splitter
from agentkit.knowledge.store.terms import Term

Statement = tuple[Term, Term, Term, str]
"""Subject, relation, object and properties. A document that `HOLDS` itself replaces its namesake."""

MAX_VALUE = 1_000_000  # Characters in one name or value; longer text is a Document.
MAX_DOCUMENT = 50_000_000  # Characters: some 15,000 pages, which take a quarter of an hour to embed.

NAMED, ALIASED, TYPED, HOLDS = ((terms.BUILTIN, text) for text in ("name", "alias", "type", "passage"))


def statements(items: Iterable[object], splitter: Splitter) -> Iterator[Statement]:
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
            yield from _stated_by(item, splitter)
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


def _stated_by(item: object, splitter: Splitter) -> Iterator[Statement]:
    if isinstance(item, Document):
        yield from _passages(item, splitter)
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


def _passages(document: Document, splitter: Splitter) -> Iterator[Statement]:
    if not (isinstance(document.id, str | int) and str(document.id).strip()):
        raise InputError(f"a document needs an id, not {document.id!r:.80}.")
    if not (isinstance(document.text, str) and document.text.strip()):
        raise InputError(f"document {document.id!r} has no text.")
    if (length := len(document.text)) > MAX_DOCUMENT:
        raise InputError(
            f"document {document.id!r} has {length:,} characters; the limit is {MAX_DOCUMENT:,}. Split it."
        )
    title = str(document.title or "")
    if not (values.is_unicode(document.text) and values.is_unicode(title)):
        raise InputError(f"document {document.id!r} is not valid Unicode text.")
    holder = terms.DOCUMENT, str(document.id)
    yield holder, HOLDS, holder, ""
    for place, text, start, page in splitter.split(document.text, title):
        where = f'{{"start":{start},"page":{page}}}' if page else f'{{"start":{start}}}'
        yield holder, HOLDS, (terms.PASSAGE, f"{place}\n{text}"), where

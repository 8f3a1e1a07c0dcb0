"""Turtle, N-Triples and JSON-LD, through Oxigraph's parsers, which never use the network.

A file is read twice, because a label may come after the facts that need it. Every triple is a fact,
except those that only carry what `rdf_out` had to put under `urn:agentkit:`.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pyoxigraph as ox

from agentkit.knowledge import values
from agentkit.knowledge.formats import rdf_terms
from agentkit.knowledge.formats.input import MAX_CELL, MAX_DEPTH, Input
from agentkit.knowledge.formats.rdf_terms import ALIAS, BLANK, LABEL, OWN, REIFIED, SKOS, TYPE
from agentkit.knowledge.records import Entity, Value, local_name

Triple = tuple[str, str, str | ox.Literal]
"""IRIs and the ids of blank nodes as text."""

_FORMATS = {".nt": ox.RdfFormat.N_TRIPLES, ".ttl": ox.RdfFormat.TURTLE}
# What gives a name, best first.
_NAMING = (
    f"{SKOS}prefLabel",
    LABEL,
    "https://schema.org/name",
    "http://schema.org/name",
    "http://xmlns.com/foaf/0.1/name",
    "http://purl.org/dc/terms/title",
    "http://purl.org/dc/elements/1.1/title",
)
_ALIASING = (ALIAS, "https://schema.org/alternateName", "http://schema.org/alternateName")
_RANKS = {predicate: rank for rank, predicate in enumerate((*_NAMING, *_ALIASING))}

_JSON_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])', re.DOTALL)
_TURTLE_QUOTING = re.compile(
    r"(<<)|<[^<>\s]*+>?|#[^\r\n]*+|\\.|"
    + "|".join(
        rf"{q * 3}(?:[^{q}\\]++|\\.|{q}(?!{q * 2}))*+(?:{q * 3})?|{q}(?:[^{q}\\]++|\\.)*+{q}?" for q in "\"'"
    ),
    re.DOTALL,
)
_TRIPLE_TERMS = "holds a triple inside a triple (RDF-star), which is not supported."


class Labels:
    """The names, aliases and types that a file gives its nodes."""

    def __init__(self) -> None:
        self._labels: defaultdict[str, list[tuple[tuple[bool, bool, int], str]]] = defaultdict(list)
        self._types: defaultdict[str, list[str]] = defaultdict(list)

    def note(self, subject: str, predicate: str, target: str | ox.Literal) -> None:
        """Take what a triple says of its subject's name or type, if anything."""
        if isinstance(target, str):
            if predicate == TYPE and not target.startswith(BLANK):
                self._types[subject].append(target)
        elif (rank := _RANKS.get(predicate)) is not None and target.value.strip():
            foreign = (target.language or "en").partition("-")[0] != "en"
            self._labels[subject].append(((rank >= len(_NAMING), foreign, rank), target.value))

    def name(self, node: str) -> str:
        """Give the best label, else the end of the IRI. A blank node may have no name."""
        if node in self._labels:
            (is_alias, _, _), text = min(self._labels[node], key=lambda label: label[0])
            if not is_alias:
                return text
        if parts := rdf_terms.own_parts(node):
            return parts[-1] if parts[0] != "id" else ""
        return "" if node.startswith(BLANK) else local_name(node)

    def entity(self, node: str, identity: str | None) -> Entity:
        """Give a node with all of its labels."""
        name = self.name(node)
        aliases = dict.fromkeys(text for _, text in self._labels.get(node, ()) if text != name)
        return Entity(name, identity, dict.fromkeys(map(self.name, self._types.get(node, ()))), aliases)


def read(given: Input) -> Iterator[object]:
    """Give every triple as a fact, and every node as an entity named by its label."""
    syntax = _FORMATS.get(given.suffix, ox.RdfFormat.JSON_LD)
    _check_nesting(given, syntax)
    labels = Labels()
    reifiers: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for subject, predicate, target in _triples(given, syntax):
        labels.note(subject, predicate, target)
        if subject.startswith(f"{OWN}fact:"):
            reifiers[subject][predicate] = target
    parallel = _properties(given, reifiers)
    ends: dict[str, Value] = {}
    relations: dict[str, str] = {}
    for triple in _triples(given, syntax):
        subject, predicate, target = triple
        if subject in reifiers:
            continue
        is_type = predicate == TYPE and isinstance(target, str) and target.startswith(f"{OWN}type:")
        for node in (subject,) if is_type else (subject, target):
            if isinstance(node, str) and node not in ends:
                end = ends[node] = _end(given, node)
                if isinstance(end, Entity) or type(end) is str:
                    yield labels.entity(node, getattr(end, "id", None))
        if is_type or (predicate in (LABEL, ALIAS) and subject.startswith(OWN)):
            continue
        if predicate not in relations:
            relations[predicate] = _relation(predicate, labels)
        value, written = (ends[target], None) if isinstance(target, str) else rdf_terms.from_literal(target)
        spelling = {} if written is None else {rdf_terms.WRITTEN: written}
        for properties in parallel.get(triple, ({},)):
            yield ends[subject], relations[predicate], value, properties | spelling
    if not ends:
        given.notes.append(f"{given.name}: holds no triples.")


def _end(given: Input, node: str) -> Value:
    match rdf_terms.own_parts(node):
        case ["id", identity]:
            return Entity("", identity)
        case [kind, text] if kind not in ("relation", "type"):
            try:
                return values.decode(kind, text)
            except (ValueError, ArithmeticError):
                raise given.error(f"<{node:.80}> is not a valid {kind}.") from None
    return Entity("", node)


def _relation(predicate: str, labels: Labels) -> str:
    match rdf_terms.own_parts(predicate):
        case ["relation", name]:
            return name
        case ["relation", name, identity]:
            return Entity(name, identity)
    return Entity(labels.name(predicate), predicate)


def _properties(given: Input, reifiers: dict[str, dict[str, Any]]) -> dict[Triple, list[dict[str, Any]]]:
    """Give the properties of each parallel edge of the triples that have any."""
    found: dict[Triple, list[dict[str, Any]]] = {}
    for node, parts in reifiers.items():
        try:
            subject, predicate, target, text = (parts[predicate] for predicate in REIFIED)
            properties = dict(values.decode_properties(text.value))
        except (KeyError, AttributeError, TypeError, ValueError, ArithmeticError, RecursionError):
            raise given.error(f"<{node:.80}> lacks its triple or valid properties.") from None
        found.setdefault((subject, predicate, target), []).append(properties)
    return found


def _triples(given: Input, syntax: ox.RdfFormat) -> Iterator[Triple]:
    assert given.path
    blanks: dict[str, str] = {}
    prefix = given.namespace(given.stem)

    def identify(term: object) -> str:
        if type(term) is ox.NamedNode:
            return term.value
        if type(term) is not ox.BlankNode:
            raise given.error(_TRIPLE_TERMS)
        # The parser makes up random labels, and both passes must agree.
        return blanks.setdefault(term.value, f"{BLANK}{prefix}/{len(blanks) + 1}")

    try:
        with _open(given) as file:
            for quad in ox.parse(file, syntax, base_iri=given.path.as_uri()):
                subject, target = identify(quad.subject), quad.object
                yield (
                    subject,
                    quad.predicate.value,
                    target if type(target) is ox.Literal else identify(target),
                )
    except SyntaxError as error:
        if "remote context" in error.msg:
            raise given.error(
                "its @context is a URL, and nothing is fetched. Put the context itself in the file."
            ) from error
        cause = re.sub(r"^Parser error .*?: ", "", error.msg)
        raise given.error(f"not valid {syntax.name}: {cause:.200}.", error.lineno) from error
    except MemoryError as error:  # The parser's way to refuse a token that outgrows its buffer.
        raise given.error(f"a value is past the limit of {MAX_CELL:,} characters.") from error


def _check_nesting(given: Input, syntax: ox.RdfFormat) -> None:
    """Refuse what would crash the parser or keep it busy for minutes. Turtle's own brackets do neither."""
    try:
        with _open(given) as file:
            text = file.read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise given.error(f"is not UTF-8, which {syntax.name} requires. Save it as UTF-8.", line) from error
    if syntax == ox.RdfFormat.JSON_LD:
        depth = 0
        for found in _JSON_BRACKETS.finditer(text):
            if (depth := depth + bool(found[1]) - bool(found[2])) > MAX_DEPTH:
                raise given.error(f"is nested past the limit of {MAX_DEPTH} levels.", _line(found))
    elif "<<" in text:
        for found in _TURTLE_QUOTING.finditer(text):
            if found[1]:
                raise given.error(_TRIPLE_TERMS, _line(found))


def _open(given: Input) -> io.TextIOWrapper:
    return io.TextIOWrapper(given.open(), "utf-8-sig", newline="")  # All three standards require UTF-8.


def _line(found: re.Match[str]) -> int:
    return found.string.count("\n", 0, found.start()) + 1

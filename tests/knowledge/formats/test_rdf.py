import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyoxigraph as ox
import pytest

from agentkit import Literal
from agentkit.errors import InputError

PREFIXES = """@prefix : <http://example.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .
"""
FILM = """:q1 :p57 :q2; a :Film; :starring :Zo%C3%AB .
:q1 rdfs:label "Fuego contra fuego"@es, "Heat"@en; skos:altLabel "L.A. Takedown" .
:q2 rdfs:label "Michael Mann" . :p57 rdfs:label "director" ."""


@pytest.fixture
def add(kb, tmp_path):
    def turtle(text, name="a.ttl"):
        (tmp_path / name).write_text(PREFIXES + text, encoding="utf-8")
        return kb.add(tmp_path / name)

    return turtle


def test_labels_name_entities_and_relations_wherever_they_stand(kb, add):
    assert add(FILM).facts == 8
    heat = next(entity for entity in kb.entities() if entity.id == "http://example.org/q1")
    assert (heat, heat.types, set(heat.aliases)) == (
        "Heat",
        ("Film",),
        {"Fuego contra fuego", "L.A. Takedown"},
    )
    assert {"Heat director Michael Mann", "Heat type Film", "Heat starring Zoë"} < set(map(str, kb.facts()))
    assert kb.retrieve("Who is the director of Heat?").answers[0].text == "Michael Mann"


def test_a_file_that_only_cites_an_iri_keeps_its_label(kb, add):
    add(':q2 rdfs:label "Michael Mann" .')
    add(":q2 :bornIn :Chicago .", "b.ttl")
    assert str(kb.facts()[-1]) == "Michael Mann bornIn Chicago"


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("007", 7),
        ("1.50", Decimal("1.50")),
        ("1e3", 1000.0),
        ("true", True),
        ('"1995"^^xsd:gYear', 1995),
        ('"1995-12-15"^^xsd:date', date(1995, 12, 15)),
        ('"1995-12-15T10:00:00Z"^^xsd:dateTime', datetime(1995, 12, 15, 10, tzinfo=UTC)),
        ('"007"', Literal("007")),
        ('"a\x00\\r"@fr', Literal("a\x00\r")),
        ('"many"^^xsd:integer', Literal("many")),
        ('"NaN"^^xsd:double', Literal("NaN")),
        ('"3"^^:metres', Literal("3")),
        ('"<<a>>" # <<\n', Literal("<<a>>")),
    ],
)
def test_a_literal_is_typed_and_leaves_as_it_was_written(kb, add, tmp_path, written, value):
    add(f":a :b {written} .")
    (fact,) = kb.facts()
    assert (fact.object, type(fact.object)) == (value, type(value))
    kb.export(tmp_path / "out.nt")
    assert list(ox.parse(path=tmp_path / "out.nt")) == list(ox.parse(path=tmp_path / "a.ttl"))


def test_a_kept_spelling_stays_out_of_the_prompt(kb, add):
    add(':Heat :year "1995"^^xsd:gYear .')
    assert kb.retrieve("What is the year of Heat?").render() == "[1] Heat year: 1995"


def test_blank_nodes_are_labelled_and_belong_to_their_file(kb, add):
    add('_:x :knows [ rdfs:label "Ann" ] .')
    add('_:x :knows [ rdfs:label "Bob" ] .', "b.ttl")
    known = [fact for fact in kb.facts() if fact.relation == "knows"]
    assert [fact.object for fact in known] == ["Ann", "Bob"]
    assert known[0].subject.id != known[1].subject.id


def test_json_ld(kb, tmp_path):
    film = {"@context": {"@vocab": "https://schema.org/"}, "@type": "Movie", "name": "Heat"}
    (tmp_path / "a.jsonld").write_text(json.dumps(film | {"director": {"name": "Michael Mann"}}), "utf-8-sig")
    kb.add(tmp_path / "a.jsonld")
    assert {"Heat director Michael Mann", "Heat type Movie"} < set(map(str, kb.facts()))


BAD = [
    ("syntax.ttl", "<urn:a> <urn:b> 1 .\n<urn:a> <urn:b> .", "line 2: not valid Turtle"),
    ("relative.nt", '<a> <urn:b> "c" .', "line 1: not valid N-Triples"),
    ("latin.ttl", '\n<urn:a> <urn:b> "\xe9" .', "line 2: is not UTF-8"),
    ("remote.jsonld", '{"@context": "https://example.invalid/", "name": "x"}', "nothing is fetched"),
    ("deep.jsonld", '{"urn:a":' * 20_000 + "1" + "}" * 20_000, "nested past the limit"),
    (
        "deep.ttl",
        "<urn:a> <urn:b> " + "<<( <urn:a> <urn:b> " * 100_000 + "1" + ")>>" * 100_000 + ".",
        "RDF-star",
    ),
    ("annotated.ttl", "<urn:a> <urn:b> 1 {| <urn:c> 2 |} .", "RDF-star"),
    ("long.nt", f'<urn:a> <urn:b> "{"x" * 1_000_001}" .', "limit"),
    ("value.nt", "<urn:agentkit:int:x> <urn:b> <urn:c> .", "not a valid int"),
    ("fact.nt", "<urn:agentkit:fact:1> <urn:b> <urn:c> .", "lacks its triple"),
]


@pytest.mark.parametrize(("name", "text", "cause"), BAD, ids=[name for name, *_ in BAD])
def test_a_bad_file_names_its_cause_and_adds_nothing(kb, tmp_path, name, text, cause):
    (tmp_path / name).write_bytes(text.encode("latin-1"))
    with pytest.raises(InputError, match=f"^{name}.*{cause}"):
        kb.add(tmp_path / name)
    assert kb.facts() == []

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkit import AgentKitError, Document, Entity, Evidence, Fact, KnowledgeBase, Literal
from agentkit.knowledge.live.segment import Segment

names = st.text(min_size=1).filter(str.strip)
values = st.one_of(
    names, st.integers(), st.floats(allow_nan=False), st.booleans(), st.dates(), st.datetimes(), st.times(),
    st.decimals(allow_nan=False), st.builds(Literal, st.text(), st.sampled_from([None, "en"])),
)  # fmt: skip
properties = st.dictionaries(
    st.sampled_from(["a", "@kind", "@value"]), st.one_of(st.none(), values, st.lists(values))
)


@given(names, names, values, properties)
def test_any_fact_comes_back_as_it_went_in(subject, relation, value, extra):
    with KnowledgeBase(encoder=None) as kb:
        kb.add([(subject, relation, value, extra)], source="s")
        (fact,) = kb.facts()
    assert fact == Fact(subject, relation, value, extra, ("s",))
    assert type(fact.object) is type(value)
    assert Evidence.from_dict(Evidence(facts=[fact]).to_dict()).facts == [fact]


def test_values_that_look_alike_stay_apart(kb):
    alike = [
        "1",
        1,
        1.0,
        True,
        Decimal(1),
        Literal("1"),
        date(2020, 1, 1),
        datetime(2020, 1, 1, tzinfo=UTC),
        time(1),
    ]
    kb.add([("x", "is", value) for value in alike])
    assert [type(fact.object) for fact in kb.facts()] == [type(value) for value in alike]


def test_numpy_scalars_become_python_values(kb):
    kb.add([("x", "is", value) for value in (np.int32(2), np.float32(0.5), np.bool_(True), np.str_("y"))])
    assert [repr(fact.object) for fact in kb.facts()] == ["2", "0.5", "True", "'y'"]


def test_parallel_edges_loops_and_direction_are_kept(kb):
    facts = [
        ("Zeta", "owns", "Alpha", {"since": 2001}),
        ("Zeta", "owns", "Alpha", {"since": 2010}),
        ("Zeta", "funds", "Alpha", {}),
        ("Alpha", "owns", "Zeta", {}),
        ("Zeta", "owns", "Zeta", {}),
    ]
    kb.add(facts + facts)
    assert [fact[:4] for fact in kb.facts()] == facts
    assert kb.schema().relations == {"owns": 4, "funds": 1}


def test_a_fact_lists_every_source_that_states_it(kb):
    for source in ("b", "a"):
        kb.add([("Heat", "directed_by", "Michael Mann")], source=source)
    assert [fact.sources for fact in kb.facts()] == [("a", "b")]
    assert kb.retrieve("Who directed Heat?").answers[0].facts[0].sources == ("a", "b")


def test_namesakes_stay_apart_and_are_not_settled_by_guessing(kb):
    kb.add([(Entity("Newport", id=n), "located_in", place) for n, place in enumerate(["Wales", "Oregon"])])
    assert [fact.subject.id for fact in kb.facts()] == ["0", "1"]
    evidence = kb.retrieve("Where is Newport located?")
    assert not evidence.confident
    assert "Newport (0) located_in: Wales" in evidence.render()
    assert "Newport (1) located_in: Oregon" in evidence.render()


def test_aliases_lead_to_one_entity_and_can_be_added_later(kb, answers):
    kb.add([("Acme", "founded_by", "Ada")])
    kb.add([Entity("Acme", aliases=["Roadrunner Supplies"])])
    assert answers(kb, "Who founded Roadrunner Supplies?") == answers(kb, "Who founded ACME?") == ["Ada"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_plain_name_stands_for_its_only_bearer(kb, answers, order):
    batches = [[(Entity("Heat", id="f1"), "directed_by", "Michael Mann")], [("Ada", "likes", "Heat")]]
    for batch in batches[::order]:
        kb.add(batch)
    assert answers(kb, "Who directed what Ada likes?") == ["Michael Mann"]
    kb.add([(Entity("Heat", id="f2"), "directed_by", "Paul Morrissey")])
    assert "Michael Mann" not in answers(kb, "Who directed what Ada likes?")


def test_reopening_neither_rebuilds_nor_embeds(tmp_path, monkeypatch, answers):
    with KnowledgeBase(tmp_path / "索引") as kb:
        kb.add([(f"Part {n}", "made_by", f"Maker {n % 7}") for n in range(300)])
        kb.add([Document("d", "Refunds take five days.")])
    indexed, build = [], Segment.build
    monkeypatch.setattr(Segment, "build", lambda rows: indexed.append(len(rows.facts)) or build(rows))
    monkeypatch.setattr("agentkit.knowledge.store.writer.Writer.embed", None)
    with KnowledgeBase(tmp_path / "索引") as kb:
        assert answers(kb, "Who made Part 8?") == ["Maker 1"]
        assert kb.retrieve("When do I get my money back?").passages[0].document == "d"
    assert indexed == [1]  # Only the log since the last generation.


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        (("a", "b"), "Item 2: expected"),
        ("abc", "Item 2: expected"),
        (("a", "", "c"), "relation must be a name"),
        ((" ", "b", "c"), "name cannot be empty"),
        (("a", "b", None), "None cannot be stored"),
        (("a", "b", float("nan")), "nan cannot be stored"),
        (("a", "b", "c", "d"), "dict of properties"),
        (("a", "b", "\ud800"), "not valid Unicode"),
        (("a", "b", "c", {"k": "\ud800"}), "not valid Unicode"),
        (("a", "b", "c" * 1_000_001), "the limit is 1,000,000"),
        (Document("d", " "), "'d' has no text"),
    ],
    ids=range(11),
)
def test_a_bad_item_is_named_and_nothing_is_added(kb, item, cause):
    with pytest.raises(AgentKitError, match=cause):
        kb.add([("x", "y", "z"), item])
    assert kb.facts() == []
    assert kb.schema().sources == {}


def test_a_generator_that_fails_adds_nothing(kb):
    def facts():
        yield from ((f"n{n}", "r", "o") for n in range(60_000))
        raise KeyError("upstream")

    with pytest.raises(KeyError):
        kb.add(facts())
    assert kb.facts() == []


@pytest.mark.parametrize("path", ["missing.csv", "", "Some prose. " * 100])
def test_a_string_is_always_a_path(kb, path):
    with pytest.raises(AgentKitError, match="no file or folder"):
        kb.add(path)


def test_mistyped_locations_are_refused_and_nothing_is_made(tmp_path):
    (tmp_path / "notes.txt").write_text("x")
    for location, options, cause in [
        (tmp_path / "a/b.kb", {}, "does not exist"),
        (tmp_path / "notes.txt", {}, "is a file"),
        (tmp_path, {}, "holds other files"),
        (tmp_path / "typo.kb", {"create": False}, "no knowledge base at"),
        (
            "postgresql://user:secret@host/db",
            {},
            "^The location of a knowledge base must be the path of a folder",
        ),
    ]:
        with pytest.raises(AgentKitError, match=cause):
            KnowledgeBase(location, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_newer_or_foreign_store_is_refused_unchanged(tmp_path):
    KnowledgeBase(tmp_path).close()
    file = tmp_path / "store.sqlite"
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = file.read_bytes()
    with pytest.raises(AgentKitError, match="newer agentkit"):
        KnowledgeBase(tmp_path)
    assert file.read_bytes() == before
    file.write_text("not a database, though long enough to have been one" * 9)
    with pytest.raises(AgentKitError, match="not a database"):
        KnowledgeBase(tmp_path)


def test_a_closed_knowledge_base_says_so(kb):
    kb.close()
    for use in (kb.facts, lambda: kb.retrieve("x"), lambda: kb.add([("a", "b", "c")])):
        with pytest.raises(AgentKitError, match="closed"):
            use()

import subprocess
import sys
from datetime import date
from importlib.util import find_spec

import networkx as nx
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from typer.testing import CliRunner

from agentkit import Entity, KnowledgeBase, Literal
from agentkit.cli import app
from agentkit.errors import InputError, MissingExtraError
from agentkit.knowledge.formats import rdf_out
from agentkit.knowledge.values import encode, encode_properties

HEAT = [("Heat", "directed_by", "Michael Mann"), ("Heat", "release_year", 1995)]
AWKWARD = [
    Entity("Hermit", "h", ["monk", "person"], ["=Recluse"]),
    (Entity("Newport", "uk"), "twin", Entity("Newport", "us")),
    ("Newport", "is", "Newport (uk)"),
    *(("a", "is", value) for value in ("a", "1", Literal("1"), 1, 1.0, True, Literal(""), 2**70)),
    *(("a", "flies", "b", held) for held in ({}, {"on": date(2020, 1, 2)}, {"on": [1, {"a": None}]})),
    ("a", "has", "b\x00", {"relation": "x", "label": "y", "id": 1, "key": 2, "\x01": None}),
    (Entity("", "nameless", "thing"), Entity("owns", "p1"), Literal("x", language="not a tag")),
]

names = st.sampled_from(["a", "b", "1", "True"]) | st.text(min_size=1, max_size=5).filter(str.strip)
labels = st.lists(names.map("{} label".format), max_size=2)
entities = st.builds(
    Entity, names, st.none() | st.sampled_from(["1", "2", "a b", "urn:agentkit:x"]), labels, labels
)
literals = st.one_of(
    st.builds(Literal, st.text(max_size=5), st.sampled_from([None, "fr"])),
    st.builds(Literal, st.text(max_size=5), datatype=st.just("urn:metres")),
    st.integers(),
    st.floats(allow_nan=False),
    st.decimals(-1000, 1000, places=2),
    st.booleans(),
    st.dates(),
    st.datetimes(),
    st.times(),
)
ends = names | entities | literals
properties = st.dictionaries(names, st.none() | names | literals | st.lists(literals, max_size=2), max_size=2)
items = st.lists(entities | st.tuples(ends, names, ends, properties), max_size=6)


def content(knowledge):
    """All that a knowledge base states, in a form that tells 1 from True and a name from its namesake."""

    def exact(value):
        return *encode(value), getattr(value, "id", None) or ""

    return (
        {(*map(exact, fact[:3]), encode_properties(fact.properties)) for fact in knowledge.facts()},
        {(*exact(e), frozenset(e.types), frozenset(e.aliases) - {str(e)}) for e in knowledge.entities()},
    )


@pytest.mark.parametrize("form", ["a.csv", "a.nt", "a.graphml", "networkx"])
@given(items=items)
@example(items=AWKWARD)
def test_export_then_import_loses_nothing(tmp_path_factory, form, items):
    path = tmp_path_factory.mktemp("export") / form
    with KnowledgeBase(encoder=None) as first, KnowledgeBase(encoder=None) as second:
        first.add(items)
        if path.suffix:
            first.export(path)
        second.add(path if path.suffix else first.to_networkx())
        assert content(second) == content(first)


def test_an_entity_with_an_iri_gets_standard_labels(kb, tmp_path):
    kb.add([Entity("Heat", "http://example.org/q1", "film", "L.A. Takedown")])
    kb.export(tmp_path / "a.nt")
    assert 'rdf-schema#label> "Heat"' in (tmp_path / "a.nt").read_text()
    with KnowledgeBase(encoder=None) as second:
        second.add(tmp_path / "a.nt")
        assert content(second)[1] == content(kb)[1]


def test_networkx_reads_our_graphml(kb, tmp_path):
    kb.add(HEAT + AWKWARD[:-2])
    kb.export(tmp_path / "a.graphml")
    graph = nx.read_graphml(tmp_path / "a.graphml")
    assert graph.number_of_edges() == len(kb.facts())
    assert graph["Heat"]["Michael Mann"][0] == {"relation": "directed_by"}


def test_a_subgraph_with_new_attributes_can_be_added(kb):
    kb.add(HEAT)
    graph = kb.to_networkx().subgraph(["Heat", 1995]).copy()
    graph.nodes["Heat"]["rank"] = 0.5
    kb.add(graph, source="analysis")
    assert {fact[:3] for fact in kb.facts("analysis")} == {HEAT[1], ("Heat", "rank", 0.5)}


def test_the_command_exports_only_the_chosen_sources(tmp_path):
    with KnowledgeBase(tmp_path / "kb", encoder=None) as knowledge:
        knowledge.add(HEAT, source="public")
        knowledge.add([("Heat", "budget", "Secret"), Entity("Heat", aliases="Secret")], source="private")
    arguments = ["export", str(tmp_path / "kb"), str(tmp_path / "a.GraphML"), "--source", "public"]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    text = (tmp_path / "a.GraphML").read_text()
    assert "Michael Mann" in text
    assert "Secret" not in text


def test_a_failed_export_leaves_the_earlier_file(kb, tmp_path, monkeypatch):
    def fill_the_disk(facts, entities, path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(rdf_out, "write", fill_the_disk)
    (tmp_path / "a.nt").write_text("earlier")
    with pytest.raises(InputError, match="No space left"):
        kb.export(tmp_path / "a.nt")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(("name", "cause"), [("a.xyz", "graphml"), ("missing/a.nt", "cannot be written")])
def test_a_bad_destination_is_explained(kb, tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        kb.export(tmp_path / name)


def test_dgl_without_its_extra_gives_the_install_command(kb, monkeypatch):
    monkeypatch.setitem(sys.modules, "dgl", None)
    with pytest.raises(MissingExtraError, match=r"\[dgl\]"):
        kb.to_dgl()


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("dgl"), reason="DGL installs on Python 3.11 only")
def test_to_dgl_and_back():
    # In a process of its own, because torch beside FAISS can crash the one that runs the other tests.
    run = subprocess.run([sys.executable, __file__], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def through_dgl():
    first, whole, part, foreign = (KnowledgeBase(encoder=None) for _ in range(4))
    assert first.to_dgl().num_nodes() == 0
    first.add(HEAT + AWKWARD)
    graph = first.to_dgl()
    assert graph.num_edges() == len(first.facts())
    whole.add(graph)
    assert content(whole) == content(first)

    subgraph = graph.subgraph([graph.vocabulary.nodes.index(name) for name in ("Michael Mann", "Heat")])
    with pytest.raises(InputError, match="vocabulary"):
        part.add(subgraph)
    subgraph.vocabulary = graph.vocabulary
    part.add(subgraph)
    assert [fact[:3] for fact in part.facts()] == HEAT[:1]

    import dgl

    foreign.add(dgl.heterograph({("user", "rates", "film"): ([0], [1])}))
    assert list(map(str, foreign.facts())) == ["user 0 rates film 1"]


if __name__ == "__main__":
    through_dgl()

import networkx as nx
import pytest

from agentkit.errors import InputError

KEYS = """<key id="t" for="node" attr.name="labelV"/><key id="n" for="node" attr.name="name"/>
<key id="a" for="node" attr.name="age" attr.type="int"/><key id="r" for="edge" attr.name="labelE"/>"""


def graphml(body, keys=KEYS):
    return f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}<graph>\n{body}</graph></graphml>'


def person(key, name):
    return f'<node id="{key}"><data key="t">person</data><data key="n">{name}</data></node>'


def knows(source, target):
    return f'<edge source="{source}" target="{target}"><data key="r">knows</data></edge>'


@pytest.fixture
def add(kb, tmp_path):
    def file(text, name="a.graphml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return kb.add(tmp_path / name)

    return file


def stated(kb):
    return sorted(map(str, kb.facts()))


def test_graphml_answers_questions_even_with_edges_first(kb, add):
    add(graphml(knows(1, 2) + knows(3, 1) + person(1, "Ann") + person(2, "Bob") + person(3, "Cy")))
    assert list(map(str, kb.retrieve("Who does Ann know?").answers)) == ["Bob"]
    assert {entity.types for entity in kb.entities()} == {("person",)}


def test_node_ids_belong_to_their_file_and_identical_edges_all_count(kb, add):
    add(graphml(person(1, "Ann") + knows(1, 1) * 2))
    add(graphml(person(1, "Bob") + knows(1, 1)), "b.graphml")
    assert stated(kb) == ["Ann knows Ann", "Ann knows Ann", "Bob knows Bob"]


def test_defaults_and_nested_graphs(kb, add):
    keys = '<key id="a" for="node" attr.name="open" attr.type="boolean"><default>true</default></key>'
    inner = '<graph><node id="Lab"><data key="a">False</data></node></graph>'
    add(graphml(f'<node id="Site">{inner}</node>', keys))
    assert {fact[:3] for fact in kb.facts()} == {("Site", "open", True), ("Lab", "open", False)}


def test_neo4j_labels(kb, add):
    add(graphml('<node id="n0" labels=":Person:Actor"/><edge source="n0" target="n0" label="LIKES"/>'))
    (fact,) = kb.facts()
    assert (fact.relation, set(fact.subject.types)) == ("LIKES", {"Person", "Actor"})


def test_yed_labels(kb, add):
    shape = (
        '<y:ShapeNode xmlns:y="urn:y"><y:Fill/><y:NodeLabel>Pump<y:LabelModel/></y:NodeLabel></y:ShapeNode>'
    )
    add(graphml(f'<node id="n0"><data key="g">{shape}</data></node>', '<key id="g" yfiles.type="graphics"/>'))
    assert (kb.entities(), kb.facts()) == (["Pump"], [])


BAD = {
    "line 1: declares an XML entity": '<!DOCTYPE graphml [<!ENTITY a "aa">]>' + graphml(person(1, "&a;")),
    "line 3: not valid XML": graphml("<node id='1'>"),
    "line 1: is not GraphML": "<html/>",
    "line 1: its encoding": '<?xml version="1.0" encoding="nonsense"?><graphml/>',
    "line 3: an edge ends at '2'": graphml(person(1, "Ann") + knows(1, 2)),
    "line 3: a second node": graphml(person(1, "Ann") * 2),
    "line 3: age is declared as int": graphml('<node id="1"><data key="a">old</data></node>'),
    "line 3: no <key> declares": graphml('<node id="1"><data key="z"/></node>'),
    "line 3: <node> has no id": graphml("<node/>"),
    "line 3: holds a hyperedge": graphml("<hyperedge/>"),
    "line 3: is nested past": graphml("<node id='1'><graph>" * 1000),
    "line 3: a value is past": graphml(person(1, "x" * 1_000_001)),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_graphml_names_its_line_and_adds_nothing(kb, add, cause):
    with pytest.raises(InputError, match=f"^a.graphml, {cause}"):
        add(BAD[cause])
    assert kb.entities() == []


@pytest.mark.parametrize("through_file", [False, True])
@pytest.mark.parametrize(
    ("kind", "edges"), [(nx.DiGraph, 1), (nx.Graph, 2), (nx.MultiDiGraph, 2), (nx.MultiGraph, 4)]
)
def test_every_networkx_class(kb, tmp_path, kind, edges, through_file):
    graph = kind()
    graph.add_node("Ann", type="person", age=41)
    graph.add_node("Hermit")
    graph.add_edges_from([("Ann", "Bob", {"relation": "knows", "since": 2020})] * 2)
    nx.write_graphml(graph, tmp_path / "a.graphml")
    kb.add(tmp_path / "a.graphml" if through_file else graph)
    assert [fact.properties["since"] for fact in kb.facts() if fact.relation == "knows"] == [2020] * edges
    assert ("Ann", "age", 41) in [fact[:3] for fact in kb.facts()]
    assert {str(entity): entity.types for entity in kb.entities()} == {"Ann": ("person",), "Hermit": ()}


def test_two_graphs_do_not_share_their_numbered_nodes(kb):
    for name in ("Ann", "Paris"):
        graph = nx.DiGraph([(0, 0)])
        graph.nodes[0]["name"] = name
        assert "have no `relation`" in str(kb.add(graph))
    assert stated(kb) == ["Ann linked_to Ann", "Paris linked_to Paris"]


def test_lists_codes_and_attributes_that_cannot_be_stored(kb):
    graph = nx.DiGraph()
    graph.add_node(
        1, name="Lyon", code="LYS", river=["Rhône", "Saône"], mayor=None, area=float("nan"), shape=len
    )
    assert "cannot be stored: shape" in str(kb.add(graph))
    assert stated(kb) == ["Lyon code LYS", "Lyon river Rhône", "Lyon river Saône"]
    assert kb.entities()[0].aliases == ("LYS",)


def test_evidence_is_a_graph_of_its_facts(kb):
    kb.add([("Heat", "directed_by", "Michael Mann", {"key": 1}), ("Alien", "directed_by", "Ridley Scott")])
    graph = kb.retrieve("Who directed Heat?").to_networkx()
    assert list(graph.edges(data=True)) == [("Heat", "Michael Mann", {"relation": "directed_by", "key": 1})]

import pytest

from agentkit import Entity
from agentkit.errors import InputError

NODES = """\
~id,~label,code:string,desc:string,runways:int,lat:double,zip:string,tags:string[]
1,airport,AUS,Austin Bergstrom,2,30.194,78719,big;busy
2,airport;base,SAF,Santa Fe,3,35.617,87507,
"""
EDGES = "~id,~from,~to,~label,dist:int\n8,1,2,route,604\n9,1,2,route,604\n10,2,1,route,604\n"


def edges(kb):
    return sorted(str(fact) for fact in kb.facts() if isinstance(fact.object, Entity))


@pytest.mark.parametrize("order", [1, -1])
def test_gremlin_files_join_in_either_order(kb, save, column, order):
    for path in [save("nodes.csv", NODES), save("edges.csv", EDGES)][::order]:
        kb.add(path)
    assert edges(kb) == ["AUS route SAF", "AUS route SAF", "SAF route AUS"]
    assert {fact.properties["dist"] for fact in kb.facts() if fact.relation == "route"} == {604}
    assert kb.schema().types == {"airport": 2, "base": 1}
    assert (column("lat")["AUS"], column("zip")["AUS"], kb.schema().relations["tags"]) == (30.194, "78719", 2)
    assert [entity.aliases for entity in kb.entities()] == [("Austin Bergstrom",), ("Santa Fe",)]


def test_neo4j_ids_are_unique_only_within_their_space(kb, save, tmp_path):
    save("person.csv", "id:ID(Person)|firstName|lastName|pin:IGNORE\n1|Ada|Byron|4242\n")
    save("place.csv", "id:ID(Place)|name|:LABEL\n1|London|city\n")
    save("person_livesIn_place.csv", ":START_ID(Person)|:END_ID(Place)\n1|1\n")
    report = kb.add(tmp_path)
    assert edges(kb) == ["Ada Byron livesIn London"]
    assert kb.schema().types == {"Person": 1, "Place": 1, "city": 1}
    assert "pin" not in kb.schema().relations
    assert "waits" not in str(report)


def test_a_graph_may_have_a_file_for_each_type(kb, save, tmp_path):
    save("nodes/movie_nodes.csv", "movieId:ID,title,:LABEL\ntt1,Heat,Movie\n")
    save("nodes/actor_nodes.csv", "personId:ID,name,:LABEL\nal,Al Pacino,Actor\n")
    save("edges/roles.csv", ":START_ID,role,:END_ID,:TYPE\nal,Hanna,tt1,ACTED_IN\nal,Tony,tt2,ACTED_IN\n")
    report = kb.add(tmp_path)
    assert "Al Pacino ACTED_IN Heat" in edges(kb)
    assert "such as 'tt2'" in str(report)


@pytest.mark.parametrize("pattern", ["{graph}-{part}.csv", "{graph}/{part}.csv"])
def test_unrelated_graphs_keep_their_ids_apart(kb, save, tmp_path, pattern):
    for graph, names in (("towns", ("Ely", "Rye")), ("stars", ("Vega", "Deneb"))):
        save(pattern.format(graph=graph, part="nodes"), "~id,name\n1,{}\n2,{}\n".format(*names))
        save(pattern.format(graph=graph, part="edges"), f"~from,~to,~label\n1,2,{graph}\n")
    kb.add(tmp_path)
    assert edges(kb) == ["Ely towns Rye", "Vega stars Deneb"]
    (tmp_path / pattern.format(graph="stars", part="nodes")).unlink()
    kb.add(tmp_path)
    assert [edge for edge in edges(kb) if "Ely" in edge] == ["Ely towns Rye"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("~id,age:int\n1,5\n2,old\n", "line 3: 'old' in 'age' is not of the type int"),
        ("~from,~to\n1,2\n3,\n", "line 3: the end id is missing"),
    ],
)
def test_a_bad_row_names_its_line(kb, save, text, message):
    with pytest.raises(InputError, match=message):
        kb.add(save("graph.csv", text))

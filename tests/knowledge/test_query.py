import asyncio
import json
from datetime import date

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkit import AgentKitError, Entity, KnowledgeBase, Literal, Query
from agentkit.knowledge.query import Step, Where

AIRPORTS = {
    "Austin": (542, "US"),
    "Denver": (5431, "US"),
    "La Paz": (13355, "BO"),
    "Lima": (113, "PE"),
    "Cusco": (10860, "PE"),
}
ROUTES = [
    ("Austin", "Denver", 770),
    ("Austin", "Lima", 3200),
    ("Denver", "Lima", 3900),
    ("Lima", "Cusco", 360),
    ("Lima", "La Paz", 670),
    ("Cusco", "La Paz", 200),
]


@pytest.fixture
def air(kb):
    for name, (height, country) in AIRPORTS.items():
        airport = Entity(name, types="airport", aliases=name[:3].upper())
        kb.add([(airport, "elevation", height), (airport, "country", country)], source="airports")
    kb.add([("Lima", "opened", date(1960, 10, 30)), ("Denver", "opened", "1995-02-28")], source="airports")
    kb.add([(start, "route", end, {"miles": miles}) for start, end, miles in ROUTES], source="routes")
    return kb


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"start": "Austin", "path": ["route"], "sort_by": "elevation"}, ["Lima", "Denver"]),
        (
            {
                "start": "aus",
                "path": ["route", "route"],
                "subtract": {"start": "AUS", "path": "route"},
                "sort_by": "elevation",
            },
            ["Cusco", "La Paz"],
        ),
        ({"start": "Austin", "path": "route", "intersect": {"start": "Cusco", "path": "^route"}}, ["Lima"]),
        ({"start": "Lima", "unite": {"start": "BO", "path": "^country"}}, ["Lima", "La Paz"]),
        ({"start": "Cusco", "path": "~route", "descending": True}, ["Lima", "La Paz"]),
        ({"type": "airport", "where": Where("elevation", ">", 13000)}, ["La Paz"]),
        ({"where": [Where("elevation", "<", 1000), Where("country", "!=", "US")]}, ["Lima"]),
        ({"type": "airport", "where": Where("country", "in", ["BO", "PE"]), "aggregate": "count"}, ["3"]),
        ({"type": "airport", "where": Where(None, "contains", "PAZ")}, ["La Paz"]),
        ({"type": "airport", "where": Where("route", "!=")}, ["La Paz"]),
        ({"type": "airport", "where": Where("#^route", ">=", 2), "sort_by": "elevation"}, ["Lima", "La Paz"]),
        ({"where": Where("opened", ">", date(1990, 1, 1))}, ["Denver"]),
        ({"where": Where("opened", "<", "1970-01-01")}, ["Lima"]),
        ({"where": Where("opened", "=", 1995)}, ["Denver"]),
        ({"start": "Austin", "path": Step(relation="route", edge=Where("miles", "<", 1000))}, ["Denver"]),
        (
            {"start": "Austin", "path": [Step(relation="route", where=Where("country", "=", "US")), "route"]},
            ["Lima"],
        ),
        (
            {"type": "airport", "sort_by": "elevation", "descending": True, "limit": 2, "select": "country"},
            ["BO", "PE"],
        ),
        ({"start": "PE", "path": "^country", "aggregate": "sum", "select": "elevation"}, ["10973"]),
        ({"start": "PE", "path": "^country", "aggregate": "average", "select": "elevation"}, ["5486.5"]),
        ({"type": "airport", "aggregate": "min", "select": "opened"}, ["1960-10-30"]),
        ({"type": "airport", "aggregate": "count", "select": "country"}, ["3"]),
        (
            {
                "type": "airport",
                "group_by": "country",
                "aggregate": "max",
                "select": "elevation",
                "descending": True,
                "limit": 2,
            },
            ["BO: 13355", "PE: 10860"],
        ),
        ({"start": "Austin", "path": "route", "reaches": "Lima"}, ["yes"]),
        ({"start": "Lima", "path": "route", "reaches": "Austin"}, ["no"]),
        ({"start": "Austin", "path": "route", "shortest_to": "La Paz"}, ["2"]),
        ({"start": "Austin", "path": "route", "shortest_to": "La Paz", "weight": "miles"}, ["3760"]),
        ({"start": "La Paz", "path": "route", "shortest_to": "Austin"}, []),
    ],
)
def test_queries_and_their_json(air, fields, expected):
    query = Query(**fields)
    for form in (query, json.loads(query.model_dump_json())):
        evidence = air.query(form)
        assert [answer.text for answer in evidence.answers] == expected
        assert (
            {fact for answer in evidence.answers for fact in answer.facts}
            <= set(evidence.facts)
            <= set(air.facts())
        )
    json.dumps(evidence.to_dict())


def test_an_answer_has_its_typed_value_and_every_fact_that_it_rests_on(air):
    (answer,) = air.query(
        Query(start="Austin", path="route", where=Where("elevation", ">", 1000), select="elevation")
    ).answers
    assert answer.value == 5431
    assert list(map(str, answer.facts)) == ["Austin route Denver", "Denver elevation 5431"]


def test_equal_values_all_count_in_a_sum(kb):
    kb.add([(name, part, value) for name in "abc" for part, value in (("in", "box"), ("weight", 2))])
    assert kb.query(Query(start="box", path="^in", aggregate="sum", select="weight")).answers[0].value == 6


def test_a_cut_result_says_so(air, monkeypatch):
    monkeypatch.setattr("agentkit.knowledge.retrieval.querying.MOST_EDGES", 1)
    evidence = air.query(Query(start="Austin", path="route", aggregate="count"))
    assert (evidence.truncated, evidence.confident) == (True, False)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"start": "Denvr"}, "Did you mean 'Denver'"),
        ({"start": "Lima", "path": "^routes"}, "Did you mean 'route'"),
        ({"type": "airports"}, "Did you mean 'airport'"),
        ({"start": "Lima", "where": {"relation": "route", "value": "Cusko"}}, "Did you mean 'Cusco'"),
        ({"start": "Lima", "hops": ["route"]}, "Query.hops"),
        (
            {"start": "Lima", "path": "route", "shortest_to": "Cusco", "weight": "mile"},
            "Did you mean 'miles'",
        ),
        (
            {"start": "Lima", "path": {"relation": "route", "edge": {"relation": "km", "value": 1}}},
            "No edge here",
        ),
        (
            {"type": "airport", "where": {"relation": "elevation", "op": ">", "value": "$6"}},
            "cannot be compared",
        ),
        ({"type": "airport", "aggregate": "sum", "select": "country"}, "Cannot take the sum"),
        ({"path": "route"}, "give `start` or `type`"),
        ({"start": "Lima", "aggregate": "sum"}, "name the relation to sum"),
        ({"start": "Lima", "where": {"relation": "elevation", "op": ">"}}, "needs a value"),
        ({"start": "Lima", "where": {"relation": "elevation", "op": "like", "value": 1}}, "op"),
    ],
)
def test_mistakes_are_named(air, fields, message):
    with pytest.raises(AgentKitError, match=message):
        air.query(fields)


def test_namesakes_need_a_type_or_an_id(kb):
    state, country = Entity("Georgia", "s", "state"), Entity("Georgia", "c", "country")
    kb.add([(state, "capital", "Atlanta"), (country, "capital", "Tbilisi")])
    with pytest.raises(AgentKitError, match=r'"id": "s"} \(state\)'):
        kb.query(Query(start="Georgia", path="capital"))
    for fields in ({"start": "Georgia", "type": "country"}, {"start": country}, {"start": {"id": "c"}}):
        assert kb.query(Query(path="capital", **fields)).answers[0].text == "Tbilisi"


def test_a_code_stands_for_its_entity(kb):
    kb.add([(Entity("Heathrow", id=1, aliases="LHR"), "code", Literal("LHR")), ("Heathrow", "runways", 2)])
    assert kb.query(Query(start="LHR", path="runways")).answers[0].value == 2
    assert kb.query(Query(where=Where("code", "=", "LHR"))).answers[0].text == "Heathrow"


def test_sources_limit_results_and_suggestions(air):
    assert (
        asyncio.run(air.aquery(Query(start="Cusco", path="route"), sources="routes")).answers[0].text
        == "La Paz"
    )
    for fields in ({"start": "CUS"}, {"start": "Lima", "path": "elevatio"}, {"type": "airport"}):
        with pytest.raises(AgentKitError) as refusal:
            air.query(fields, sources="routes")
        assert not any(
            word in str(refusal.value).split(".", 1)[1] for word in ("elevation", "airport", "CUS")
        )


nodes = st.sampled_from("abcdefg")
edges = st.lists(st.tuples(nodes, nodes, st.integers(0, 9)), min_size=1, max_size=20)


def both(listed):
    kb = KnowledgeBase(encoder=None)
    kb.add(
        [(start, "to", end, {"w": w}) for start, end, w in listed]
        + [(n, "size", ord(n) % 4) for n in "abcdefg"]
    )
    graph = nx.MultiDiGraph([(start, end, {"w": w}) for start, end, w in listed])
    graph.add_nodes_from("abcdefg")
    return kb, graph


@given(
    edges,
    nodes,
    st.lists(st.tuples(st.sampled_from(["", "^", "~"]), st.integers(0, 5), st.integers(0, 2)), max_size=3),
    nodes,
)
def test_paths_conditions_and_sets_match_networkx(listed, start, steps, other):
    kb, graph = both(listed)
    ends = {start}
    for mark, least, size in steps:
        views = {"": [graph], "^": [graph.reverse()], "~": [graph, graph.reverse()]}[mark]
        ends = {
            end
            for view in views
            for _, end, w in view.edges(ends, "w")
            if w >= least and ord(end) % 4 >= size
        }
    path = [
        Step(relation=f"{mark}to", edge=Where("w", ">=", least), where=Where("size", ">=", size))
        for mark, least, size in steps
    ]

    def ask(**more):
        return [answer.value for answer in kb.query(Query(start=start, path=path, **more)).answers]

    near, side = set(graph[other]), Query(start=other, path="to")
    assert sorted(ask()) == sorted(ends)
    assert [set(ask(**{name: side})) for name in ("unite", "intersect", "subtract")] == [
        ends | near,
        ends & near,
        ends - near,
    ]
    assert ask(aggregate="count") == [len(ends)]
    assert ask(reaches=other) == [other in ends]
    assert ask(aggregate="sum", select="size") == ([sum(ord(end) % 4 for end in ends)] if ends else [])
    assert [ord(end) % 4 for end in ask(sort_by="size", limit=2)] == sorted(ord(end) % 4 for end in ends)[:2]


@given(edges, nodes, nodes, st.sampled_from([None, "w"]))
def test_shortest_paths_match_networkx(listed, start, goal, weight):
    kb, graph = both(listed)
    found = kb.query(Query(start=start, path="to", shortest_to=goal, weight=weight)).answers
    assert bool(found) == nx.has_path(graph, start, goal)
    for answer in found:
        assert answer.value == nx.shortest_path_length(graph, start, goal, weight)
        assert answer.value == sum(fact.properties["w"] if weight else 1 for fact in answer.facts)
        assert [start, *(fact.object for fact in answer.facts)] == [
            *(fact.subject for fact in answer.facts),
            goal,
        ]

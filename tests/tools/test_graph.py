import re

import pytest

from agentkit import Agent, KnowledgeBase, Query
from agentkit.errors import InputError
from agentkit.knowledge.combining import as_knowledge
from agentkit.testing import ScriptedModel, ToolCall
from agentkit.tools import RunContext, describe_knowledge, query_knowledge, tool


@pytest.fixture
def shop(kb):
    kb.add(
        [("Heat", "directed_by", "Michael Mann"), ("Thief", "directed_by", "Michael Mann")], source="films"
    )
    kb.add([("Heat", "year", 1995), ("Thief", "year", 1981), ("Alien", "year", 1979)], source="films")
    kb.add([("Michael Mann", "salary", 100)], source="payroll")
    return kb


def query(knowledge, sources=None, using=query_knowledge, **fields):
    return using.bind(fields, RunContext(knowledge=knowledge, sources=sources))()


def test_a_query_gives_its_result(shop):
    where = [{"relation": "year", "op": ">", "value": 1990}]
    assert query(shop, start="Michael Mann", path=["^directed_by"], where=where).startswith("Result: Heat")
    assert query(shop, start="Michael Mann", path=["^directed_by"], aggregate="count").startswith("Result: 2")
    assert query(shop, start="Alien", path=["directed_by"]) == "Result: none"
    with pytest.raises(InputError, match="directed_by"):
        query(shop, start="Heat", path=["directed_bi"])


def test_its_facts_join_the_run_under_the_ids_that_the_model_saw(shop):
    call = ToolCall("query_knowledge", {"start": "Alien", "path": ["year"]})
    agent = Agent(ScriptedModel([call, "1979."]), shop, [query_knowledge], "react")
    result = agent.run("What is the salary of Michael Mann?")
    (seen,) = [step.result.text for step in result.steps if step.kind == "tool"]
    (id,) = re.findall(r"\[(\d+)\] Alien year: 1979", seen)
    assert [str(fact) for fact in result.evidence.citations()[id]] == ["Alien year 1979"]


def test_both_tools_see_only_the_runs_sources(shop):
    calls = [
        ToolCall("describe_knowledge"),
        ToolCall("query_knowledge", {"start": "Michael Mann", "path": ["salary"]}),
    ]
    agent = Agent(ScriptedModel([*calls, "Done."]), shop, [describe_knowledge, query_knowledge], "react")
    whole, limited = (
        [step.result.text for step in agent.run("Go on.", sources=sources).steps if step.kind == "tool"]
        for sources in (None, ["films"])
    )
    assert "salary (1)" in whole[0] and "Result: 100" in whole[1]
    assert "year (3)" in limited[0] and "salary" not in limited[0] and "100" not in limited[1]


def test_a_large_result_is_cut_visibly(kb):
    kb.add([("hub", "has", f"part {n}") for n in range(5000)])
    context = RunContext(knowledge=kb)
    text = query_knowledge.bind({"start": "hub", "path": ["has"]}, context)()
    assert "the first 50 of 5,000" in text and len(text) < 2000 and len(context.found[0].facts) == 50


def test_several_knowledge_bases_are_each_asked(shop):
    with KnowledgeBase(encoder=None) as other:
        other.add([("Heat", "year", 1986), ("Ran", "year", 1985)])
        both = as_knowledge([shop, other, lambda question: []])
        assert query(both, start="Ran", path=["year"]).startswith("Result: 1985")
        assert query(both, start="Heat", path=["year"]).startswith(
            "Result: 1995; 1986 (the knowledge bases differ)"
        )
    with pytest.raises(InputError, match="no knowledge graph"):
        query(as_knowledge(lambda question: []), start="Heat")


def test_the_whole_of_query_can_be_offered_instead(shop):
    whole = tool(query_knowledge, parameters=Query.model_json_schema())
    assert query_knowledge.spec.parameters["properties"].keys() < whole.spec.parameters["properties"].keys()
    fields = {"start": ["Michael Mann"], "path": ["^directed_by"], "subtract": [{"start": ["Heat"]}]}
    assert query(shop, using=whole, **fields).startswith("Result: Thief")

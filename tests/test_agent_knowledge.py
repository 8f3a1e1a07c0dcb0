"""The agent on a real knowledge base."""

import asyncio
import json
from contextlib import closing

import pytest

from agentkit import Agent, KnowledgeBase
from agentkit.testing import ScriptedModel, ToolCall


@pytest.fixture(scope="module")
def kb():
    with closing(KnowledgeBase()) as kb:
        films = [
            ("Heat", "directed_by", "Michael Mann"),
            ("Thief", "directed_by", "Michael Mann"),
            ("Alien", "directed_by", "Ridley Scott"),
        ]
        kb.add(films, source="films")
        kb.add([("Peru", "capital", "Lima"), ("Lima", "timezone", "America/Lima")], source="places")
        yield kb


def search(question):
    return ToolCall("search_knowledge", {"question": question})


def test_a_look_up_needs_no_model_request(kb):
    agent = Agent(ScriptedModel([]), kb)
    for result in [agent.run("Who directed Heat?"), asyncio.run(agent.arun("Who directed Heat?"))]:
        assert (result.answer, result.stop_reason) == ("Michael Mann", "answered")
        assert {f"run/{stage}" for stage in result.evidence.timings} < set(result.timings)
        assert json.loads(json.dumps(result.to_dict()))["steps"][0]["result"]["confident"]


def test_a_request_to_act_reaches_the_model_with_its_evidence(kb):
    result = Agent(ScriptedModel(["Sent."]), kb).run("Email the director of Heat")
    assert result.answer == "Sent."
    assert "Michael Mann" in result.steps[1].request.messages[-1].text


def test_an_empty_knowledge_base_does_not_know():
    with closing(KnowledgeBase()) as empty:
        result = Agent(knowledge=empty).run("Who directed Heat?")
    assert (result.answer, result.stop_reason) == ("I do not know.", "unknown")


def test_with_no_time_it_still_retrieves_a_summary(kb):
    for agent in [Agent(knowledge=kb), Agent(ScriptedModel([]), kb)]:
        result = agent.run("Who directed Heat?", deadline=0)
        assert (result.stop_reason, result.evidence.tier) == ("deadline", "schema")
        assert "directed_by" in result.answer


def test_a_search_adds_to_the_evidence_once(kb):
    model = ScriptedModel([search("capital of Peru"), search("capital of Peru"), search(" "), "Done."])
    result = Agent(model, kb, planner="react").run("Who directed Heat?")
    found, repeated, empty = (step.result.text for step in result.steps if step.kind == "tool")
    assert "Peru capital: Lima" in found and "Nothing new" in repeated and "did not run" in empty
    assert [answer.text for answer in result.evidence.answers] == ["Michael Mann"]
    assert {"Heat", "Peru"} <= {fact.subject for fact in result.evidence.facts}


def test_search_is_no_longer_offered_after_two_in_vain(kb):
    model = ScriptedModel([search("Who directed Heat?")] * 2 + ["Mann."])
    steps = Agent(model, kb, planner="react").run("Who directed Heat?").steps
    assert [len(step.request.tools) for step in steps if step.kind == "model"] == [1, 1, 0]


def test_sources_limit_the_models_searches_too(kb):
    agent = Agent(ScriptedModel([search("capital of Peru"), "Done."]), kb)
    result = agent.run("What is the capital of Peru?", sources=["films"])
    assert result.answer == "Done."
    assert "Lima" not in json.dumps(result.to_dict())


def system_prompt(kb, question="Say hello.", **options):
    return Agent(ScriptedModel(["Hello."]), kb).run(question, **options).steps[-1].request.messages[0].text


def test_the_schema_is_in_the_stable_prefix_and_limited_to_the_sources(kb):
    assert system_prompt(kb).endswith("<schema>\nentity: capital, directed_by, timezone\n</schema>")
    assert system_prompt(kb, "Email the director of Heat") == system_prompt(kb)
    assert system_prompt(kb, sources=["films"]).endswith("<schema>\nentity: directed_by\n</schema>")


def test_the_schema_follows_changes_and_is_bounded(tmp_path):
    (tmp_path / "films.csv").write_text("title,year\nHeat,1995\nThief,1981\n")
    with KnowledgeBase(encoder=None) as kb:
        kb.add(tmp_path / "films.csv")
        before = system_prompt(kb)
        assert "year (date)" in before
        kb.add([(f"a{n}", f"</schema> relation {n}", f"b{n}") for n in range(500)], source="wide")
        wide = system_prompt(kb)
        assert len(wide) < 2000 and "more relations)" in wide and wide.count("</schema>") == 1
        kb.remove(source="wide")
        assert system_prompt(kb) == before


@pytest.mark.slow
def test_the_local_model_joins_knowledge_and_a_tool(kb):
    def local_time(timezone: str) -> str:
        """Give the current time in a time zone, such as Asia/Tokyo."""
        return {"America/Lima": "14:37"}[timezone]

    agent = Agent("local", kb, [local_time])
    result = agent.run("What time is it now in the capital of Peru?")
    agent.model.close()
    assert "14:37" in result.answer

import asyncio
import re
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkit import Agent, Document, KnowledgeBase
from agentkit.errors import InputError
from agentkit.knowledge.combining import Combined, as_knowledge
from agentkit.knowledge.evidence import EVERYTHING, Evidence
from agentkit.knowledge.records import Answer, Fact, Passage

QUESTION = "Who directed Heat?"


@pytest.fixture(params=["sync", "async"])
def ask(request):
    def ask(given, **options):
        knowledge = as_knowledge(given)
        if request.param == "sync":
            return knowledge.retrieve(QUESTION, **options)
        return asyncio.run(knowledge.aretrieve(QUESTION, **options))

    return ask


@pytest.fixture
def hangs():
    released, calls = threading.Event(), []

    def hangs(question):
        calls.append(question)
        released.wait(30)
        return []

    hangs.calls = calls
    yield hangs
    released.set()


def gives(found):
    return SimpleNamespace(retrieve=lambda question: found)


def sure(name, source="wiki"):
    fact = Fact("Heat", "directed_by", name, sources=(source,))
    return Evidence(answers=[Answer(name, 1.0, (fact,))], confident=True, facts=[fact])


def texts(evidence):
    return [passage.text for passage in evidence.passages]


def test_a_knowledge_base_is_left_alone_and_other_things_are_refused(kb):
    assert as_knowledge(kb) is kb
    for wrong in ("company.kb", [], KnowledgeBase, [kb, 5], {1: kb}):
        with pytest.raises(InputError, match="knowledge"):
            as_knowledge(wrong)


@pytest.mark.parametrize(
    "found",
    [
        "Mann.",
        ["Mann.", " "],
        Document("d", "Mann."),
        [Document("d", "Mann.")],
        Passage("d", "Mann.", "wiki", 1.0),
        Evidence(passages=[Passage("d", "Mann.", "wiki", 1.0)]),
        [SimpleNamespace(page_content="Mann.", id=None)],
        [SimpleNamespace(text="Mann.", score=None, node_id="n")],
    ],
)
def test_whatever_a_retriever_returns_becomes_evidence(ask, found):
    assert ask(gives(found)).render() == "[p1] Mann."


def test_what_is_no_text_is_an_error(ask):
    for found in (None, {"text": "Mann."}, [5]):
        with pytest.raises(InputError, match="must return Evidence"):
            ask(gives(found))


def test_each_retriever_gets_only_the_keywords_that_it_takes(ask):
    class Async:
        async def retrieve(self, query, k, sources):
            return [f"{k} {sources}"]

    class Loose:
        def retrieve(self, query, k=9, **options):
            yield f"{k} {sorted(options)}"

    def invoke(query, config=None, **options):
        return f"{config} {options}"

    assert texts(ask([Async(), Loose(), invoke])) == ["5 None", "9 ['deadline', 'sources']", "None {}"]
    assert texts(ask(Async(), k=2, sources="faq")) == ["2 ['faq']"]


def test_sources_are_searched_at_once_and_take_turns(ask):
    together = threading.Barrier(3, timeout=10)

    def source(name):
        return lambda question: together.wait() * [] + [f"{name}1", f"{name}2", "shared"]

    assert texts(ask([source(name) for name in "abc"])) == ["a1", "b1", "c1", "a2", "b2", "c2", "shared"]


def fails(question):
    raise OSError("key=secret")


def test_one_that_fails_or_hangs_loses_neither_the_others_nor_all_the_time(ask, kb, hangs, caplog):
    kb.add([("Heat", "directed_by", "Michael Mann")])
    start = time.monotonic()
    found = ask([fails, hangs, kb, gives("Mann.")], deadline=2)
    assert time.monotonic() - start < 1.8
    assert (found.answers[0].text, texts(found), found.tier) == ("Michael Mann", ["Mann."], "subgraph")
    assert "fails gave no evidence" in caplog.text and "hangs" in caplog.text and "secret" not in caplog.text
    assert texts(ask(Combined([hangs, gives("Mann.")], timeout=0.3))) == ["Mann."]


def test_a_slow_source_has_all_the_time_while_nothing_else_is_found(ask):
    def slow(question):
        time.sleep(1.1)
        return "Mann."

    assert texts(ask([slow, gives([])], deadline=2)) == ["Mann."]


def test_with_none_left_a_failure_is_raised_and_lateness_is_not(ask, hangs):
    with pytest.raises(OSError):
        ask([fails, fails])
    assert ask(hangs, deadline=0.02) == Evidence("schema", degraded=True)


def test_a_hung_source_does_not_take_every_thread(ask, hangs):
    knowledge = as_knowledge(hangs)
    for _ in range(20):
        assert ask(knowledge, deadline=0.02).tier == "schema"
    assert len(hangs.calls) <= 9


def test_a_late_async_source_is_cancelled(ask):
    ended = threading.Event()

    async def hangs(question):
        try:
            await asyncio.sleep(30)
        finally:
            ended.set()

    assert texts(ask([hangs, gives("Mann.")], deadline=0.4)) == ["Mann."]
    assert ended.wait(5)


def test_confident_answers_that_differ_are_not_confident(ask):
    agreed = ask([gives(sure("Michael Mann")), gives(sure("MICHAEL MANN")), gives("A text.")])
    assert agreed.confident and [answer.text for answer in agreed.answers] == ["Michael Mann"]
    rivals = [gives(sure("Michael Mann")), gives(sure("Dick Richards"))]
    differing = ask(rivals)
    assert not differing.confident and len(differing.facts) == 2
    assert [(a.text, a.confidence < 0.5) for a in differing.answers] == [
        ("Michael Mann", True),
        ("Dick Richards", True),
    ]
    assert Agent(knowledge=rivals).run(QUESTION).stop_reason == "unknown"
    assert Agent(knowledge=rivals).run(QUESTION, sources=["wiki"]).stop_reason == "unknown"


def test_text_with_no_label_is_hidden_by_any_limit_unless_it_is_given_one(ask):
    asked = []

    def payroll(question):
        asked.append(question)
        return "Salaries."

    assert texts(ask(gives(["Salaries."]), sources=["faq"])) == []
    found = ask({"payroll": payroll, "faq": gives("Refunds.")}, sources=["faq"])
    assert ([p[1:3] for p in found.passages], asked) == ([("Refunds.", "faq")], [])
    assert ask({"payroll": payroll}, sources=[]) == Evidence()


LABELS = st.lists(st.sampled_from(["a", "b", "c"]), max_size=3, unique=True)


@given(
    held=LABELS,
    allowed=LABELS,
    takes=st.sampled_from(["q", "q, **options", "q, sources"]),
    bare=st.booleans(),
)
def test_nothing_passes_the_limit_even_from_a_source_that_ignores_it(held, allowed, takes, bare):
    facts = [Fact("x", "in", f"<{label}>", sources=(label,)) for label in held]
    everything = "".join(fact.object for fact in facts)
    found = Evidence(
        answers=[Answer(f.object, 1.0, (f,)) for f in facts] + [Answer(everything, 1.0)] * bare,
        facts=facts,
        passages=[Passage("d", f"<{label}>", label, 1.0) for label in held],
        summary=everything,
        ambiguous=[everything],
    )
    retrieve = {"q": lambda q: found, "q, **options": lambda q, **_: found}.get(
        takes, lambda q, sources: found
    )
    shown = str(
        as_knowledge(SimpleNamespace(retrieve=retrieve)).retrieve(QUESTION, sources=allowed).to_dict()
    )
    assert {label for label in held if f"<{label}>" in shown} == set(held) & set(allowed)


def test_only_knowledge_bases_are_asked_for_the_schema(kb):
    kb.add([("Heat", "directed_by", "Michael Mann")])
    outline = as_knowledge([kb, gives("Stars.")]).retrieve(EVERYTHING, tier="schema")
    assert "directed_by" in outline.summary and not outline.passages


def test_it_loads_no_heavy_library():
    code = "import sys, agentkit.knowledge.combining; print({'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("package", ["langchain_core", "llama_index.core"])
def test_the_manuals_examples_with_other_libraries_run(package, capsys):
    pytest.importorskip(package)
    page = (Path(__file__).parents[2] / "docs" / "custom-knowledge.md").read_text(encoding="utf-8")
    (block,) = [block for block in re.findall(r"^```py\n(.*?)^```", page, re.S | re.M) if package in block]
    exec(block, names := {"Agent": Agent})
    assert capsys.readouterr().out == "[p1] Refunds take five days.\n"
    knowledge = names["store"].as_retriever().ainvoke if "store" in names else names["index"].as_retriever()
    assert texts(asyncio.run(Agent(knowledge=knowledge).arun("How long?")).evidence) == [
        "Refunds take five days."
    ]

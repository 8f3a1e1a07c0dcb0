import asyncio
import time

import pytest

from agentkit import Evidence, KnowledgeBase, Passage
from agentkit.errors import InputError
from agentkit.knowledge.combining import Combined


@pytest.fixture(params=["sync", "async"])
def texts(request):
    def search(knowledge, question="Refunds?", **options):
        if request.param == "sync":
            found = knowledge.retrieve(question, **options)
        else:
            found = asyncio.run(knowledge.aretrieve(question, **options))
        given = [passage.text for passage in found.passages]
        found.passages.clear()  # No caller can alter what is kept.
        return given

    return search


def counting():
    def wiki(question):
        wiki.calls += 1
        return [f"{question} {wiki.calls}"]

    wiki.calls = 0
    return wiki


def test_it_is_cached_only_when_asked_and_for_no_longer(texts):
    for ttl, second in (None, 2), (60, 1), (0.01, 2):
        knowledge = Combined([counting()], ttl=ttl)
        assert texts(knowledge) == ["Refunds? 1"]
        time.sleep(0.01)
        assert texts(knowledge) == [f"Refunds? {second}"]
        assert texts(knowledge, "Other?") == [f"Other? {second + 1}"]
    with pytest.raises(InputError, match="ttl must be"):
        Combined([counting()], ttl=-1)


def test_sources_limit_what_comes_from_the_cache(texts):
    def blind(question):
        return [Passage("1", "open", "faq", 1.0), Passage("2", "secret", "hr", 1.0)]

    def scoped(question, k=5, sources=None):
        return [f"{k} for {sources}"]

    first, second = Combined([blind], ttl=60), Combined([scoped], ttl=60)
    assert [texts(first, sources=s) for s in (["faq"], None, ["faq"])] == [
        ["open"],
        ["open", "secret"],
        ["open"],
    ]
    for k, sources in (5, ["hr"]), (5, ["faq"]), (5, None), (2, None):
        assert texts(second, k=k, sources=sources) == [f"{k} for {sources}"]


def test_a_knowledge_base_beside_it_is_never_stale(texts):
    with KnowledgeBase(encoder=None) as kb:
        both = Combined([kb, wiki := counting()], ttl=60)
        assert not both.retrieve("Who directed Heat?").answers
        kb.add([("Heat", "directed_by", "Michael Mann")], source="films")
        assert (both.retrieve("Who directed Heat?").answers[0].text, wiki.calls) == ("Michael Mann", 1)


def test_failures_and_degraded_or_hurried_results_are_not_kept(texts):
    def hurried():
        time.sleep(0.25)
        return ["part"]

    outcomes = [lambda: 1 / 0, lambda: Evidence("schema"), hurried, lambda: ["whole"]]
    knowledge = Combined([lambda question, deadline=None: outcomes.pop(0)()], ttl=60)
    with pytest.raises(ZeroDivisionError):
        texts(knowledge)
    assert [texts(knowledge, deadline=0.45) for _ in range(4)] == [[], ["part"], ["whole"], ["whole"]]


def test_concurrent_misses_search_once():
    async def wiki(question):
        calls.append(await asyncio.sleep(0.05))
        return ["found"]

    async def together():
        return await asyncio.gather(*(knowledge.aretrieve("Refunds?") for _ in range(10)))

    calls, knowledge = [], Combined([wiki], ttl=60)
    assert [found.passages[0].text for found in asyncio.run(together())] == ["found"] * 10
    assert len(calls) == 1

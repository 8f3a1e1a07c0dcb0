import asyncio
import contextlib
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit import Document, KnowledgeBase
from agentkit.errors import InputError, OverloadError
from agentkit.runtime.admission import GATE, Turn
from agentkit.runtime.deadline import Deadline

FACTS = [("Heat", "directed_by", "Michael Mann"), ("Michael Mann", "born_in", "Chicago")]
DOCUMENT = Document("refunds", "Refunds take five days.")
QUESTION = "Who directed Heat?"


class Encoder:
    """Arbitrary vectors, for control flow. It records its calls, and waits while `open` is not set."""

    def __init__(self, seed=0):
        self.calls, self.open, self.seed = [], threading.Event(), seed
        self.open.set()

    def encode(self, texts):
        self.calls.append(texts)
        self.open.wait()
        return [np.random.default_rng([self.seed, zlib.crc32(t.encode())]).normal(size=16) for t in texts]

    def times(self, text):
        return sum(call.count(text) for call in self.calls)


@pytest.fixture
def encoder():
    yield (made := Encoder())
    made.open.set()


@pytest.fixture
def shop(encoder):
    with KnowledgeBase(encoder=encoder) as kb:
        kb.add([*FACTS, DOCUMENT])
        kb.retrieve("What is known?")
        yield kb


@pytest.fixture
def crowd():
    """Hold the turn, with a queue behind it that no deadline under a second can wait for."""
    GATE.reset()
    Turn("normal").take(Deadline())
    GATE.queues["normal"].extend(Turn("normal") for _ in range(500))
    yield
    GATE.reset()


def was_cached(evidence):
    return list(evidence.timings) == ["retrieve"]


def test_a_repeated_question_is_served_from_the_cache_by_every_interface(shop):
    first = shop.retrieve(QUESTION)
    later = (
        shop.retrieve(QUESTION),
        shop.retrieve(QUESTION, deadline=5),
        asyncio.run(shop.aretrieve(QUESTION)),
    )
    assert not was_cached(first)
    assert all(was_cached(own) and own == first for own in later)
    others = [{"k": 1}, {"tier": "subgraph"}, {"sources": "default"}]
    assert not any(was_cached(shop.retrieve(QUESTION, **options)) for options in others)
    assert shop.retrieve(QUESTION, deadline=0).tier == "schema"


def test_a_caller_cannot_alter_what_is_cached(kb):
    kb.add([("Heat", "directed_by", "Michael Mann", {"notes": ["a"]}), ("Heat", "release_year", 1995)])
    expected = kb.retrieve(QUESTION).to_dict() | {"timings": {}}
    for _ in range(2):
        evidence = kb.retrieve(QUESTION)
        assert evidence.to_dict() | {"timings": {}} == expected
        for fact in [*evidence.facts, *evidence.answers[0].facts]:
            with contextlib.suppress(TypeError):
                fact.properties.setdefault("notes", []).append("changed")
        evidence.answers.clear()
        evidence.facts.reverse()
        evidence.confident = False


def test_new_data_voids_retrievals_but_not_embeddings_and_a_new_encoder_voids_both(shop, encoder):
    shop.retrieve(QUESTION)
    shop.add([("Heat", "directed_by", "Someone Else")])
    assert len(shop.retrieve(QUESTION).answers) == 2
    assert encoder.times(QUESTION) == 1
    shop.reindex(other := Encoder(1))
    assert not was_cached(shop.retrieve(QUESTION))
    assert other.times(QUESTION) == 1


def test_cached_evidence_lapses_with_its_facts(kb, answers):
    kb.add(FACTS, expires=0.3)
    assert answers(kb, QUESTION) == answers(kb, QUESTION) == ["Michael Mann"]
    time.sleep(0.35)
    assert answers(kb, QUESTION) == []


@pytest.mark.parametrize("notice", [True, False])
def test_a_write_through_another_handle_voids_the_cache(tmp_path, answers, notice):
    with KnowledgeBase(tmp_path, None) as reader, KnowledgeBase(tmp_path, None) as writer:
        writer.add(FACTS)
        assert answers(reader, QUESTION) == answers(reader, QUESTION, deadline=5) == ["Michael Mann"]
        if not notice:
            writer._replica._database.notice = None  # As the first release writes.
        writer.remove(facts=FACTS[:1])
        time.sleep(0 if notice else 0.15)
        assert answers(reader, QUESTION, deadline=5) == []


NAMES = st.sampled_from(["Ada", "Bo", "Cy"])
SOURCES = st.sampled_from(["a", "b"])
STEPS = st.one_of(
    st.tuples(st.just("add"), NAMES, st.sampled_from(["mentor", "rival"]), NAMES, SOURCES),
    st.tuples(st.just("write"), NAMES, SOURCES),
    st.tuples(st.just("remove"), SOURCES),
    st.tuples(st.just("teach"), NAMES, NAMES),
    st.tuples(st.just("compact")),
)


@given(st.lists(STEPS, max_size=8))
@settings(max_examples=20)
def test_no_mix_of_writes_teaching_and_reads_gives_a_stale_result(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("kb")
    with KnowledgeBase(folder, None) as cached, KnowledgeBase(folder, None, cache=0) as plain:
        for number, (action, *what) in enumerate(steps):
            kb = (cached, plain)[number % 2]
            if action == "add":
                kb.add([tuple(what[:3])], source=what[3])
            elif action == "write":
                kb.add([Document("note", f"{what[0]} is a mentor.")], source=what[1])
            elif action == "teach":
                kb.teach([(f"Who is the guru of {what[0]}?", [what[1]])])
            else:
                kb.remove(source=what[0]) if action == "remove" else kb.compact()
            for question in ("Who is the mentor of Ada?", "Who is the guru of Ada?"):
                for sources in (None, "a", None):
                    assert cached.retrieve(question, sources=sources) == plain.retrieve(
                        question, sources=sources
                    )


@pytest.mark.parametrize("deadline", [None, 30])
def test_concurrent_misses_encode_once_and_different_ones_share_calls(shop, encoder, deadline):
    questions = [f"refunds {'of ' * (number // 2)}" for number in range(24)]
    encoder.open.clear()
    with ThreadPoolExecutor(24) as threads:
        results = threads.map(lambda question: shop.retrieve(question, deadline=deadline), questions)
        time.sleep(0.5)
        encoder.open.set()
        assert {evidence.tier for evidence in results} == {"full"}
    assert {encoder.times(question) for question in questions} == {1}
    assert max(sum(text in questions for text in call) for call in encoder.calls) > 1


def test_a_hung_encoder_is_soon_not_waited_for_and_is_used_again_when_it_recovers(shop, encoder):
    encoder.open.clear()
    results = [shop.retrieve(QUESTION, deadline=0.2) for _ in range(8)]
    assert all(own.degraded and own.answers and not was_cached(own) for own in results)
    assert results[-1].timings["retrieve"] < results[0].timings["retrieve"] / 2
    encoder.open.set()
    time.sleep(0.2)
    assert shop.retrieve(QUESTION, deadline=0.2).tier == "full"


def test_one_call_that_hangs_or_one_text_that_fails_harms_no_other():
    never = threading.Event()

    class Fussy(Encoder):
        def encode(self, texts):
            if "hang" in texts:
                never.wait()
            if "poison" in texts:
                raise ValueError("refused")
            return super().encode(texts)

    with KnowledgeBase(encoder=(fussy := Fussy())) as kb, ThreadPoolExecutor(12) as threads:
        kb.add([DOCUMENT])
        assert kb.retrieve("hang", deadline=0.1).degraded
        fussy.open.clear()
        results = threads.map(kb.retrieve, [*(f"refunds {n}" for n in range(10)), "poison", "refunds"])
        time.sleep(0.4)
        fussy.open.set()
        assert [evidence.degraded for evidence in results] == [False] * 10 + [True, False]
        kb.retrieve("days")
        assert kb.retrieve("five days", deadline=0.35).tier == "full"
    never.set()


def test_hundreds_can_wait_for_the_encoder_at_once(shop, encoder):
    async def burst():
        asking = asyncio.gather(*(shop.aretrieve(f"refunds {n}", deadline=60) for n in range(300)))
        while len(GATE.away) < 300:
            await asyncio.sleep(0.02)
        encoder.open.set()
        return await asking

    encoder.open.clear()
    assert {evidence.tier for evidence in asyncio.run(asyncio.wait_for(burst(), 50))} == {"full"}


def test_a_large_add_after_a_new_encoder_warms_that_one(shop):
    shop.reindex(lambda texts: np.ones((len(texts), 32)))
    assert shop.add((f"Film {number}", "directed_by", "Ann Lee") for number in range(1000)).facts == 1000


def test_a_hung_store_cannot_hold_a_request(tmp_path):
    with KnowledgeBase(tmp_path, None) as reader, KnowledgeBase(tmp_path, None) as writer:
        writer.add(FACTS)
        with ThreadPoolExecutor(1) as thread, reader._replica.read():
            assert thread.submit(reader.retrieve, QUESTION, deadline=0.05).result(timeout=5).tier == "schema"
        assert reader.retrieve(QUESTION, deadline=5).answers


def test_a_walk_that_the_deadline_cut_is_not_cached(kb):
    kb.add((f"Film {number}", "directed_by", "Michael Mann") for number in range(5000))
    question = "Which films did Michael Mann direct?"
    assert len(kb.retrieve(question, deadline=0.1).answers) < 5000
    assert len(kb.retrieve(question).answers) == 5000


@pytest.mark.parametrize(
    "ask", [KnowledgeBase.retrieve, lambda *a, **k: asyncio.run(KnowledgeBase.aretrieve(*a, **k))]
)
def test_at_capacity_the_cache_and_the_schema_are_served_and_low_priority_is_refused(shop, crowd, ask):
    assert ask(shop, QUESTION).tier == "full"  # With no deadline, nothing is given up.
    assert ask(shop, QUESTION, deadline=0.5, priority="low").tier == "full"
    shed = ask(shop, "Where was Michael Mann born?", deadline=0.5)
    assert (shed.tier, "retrieve/queue" in shed.timings) == ("schema", False)
    assert "born_in" in shed.summary.splitlines()[1]
    with pytest.raises(OverloadError, match="capacity"):
        ask(shop, "Where was Michael Mann born?", deadline=0.5, priority="low")
    assert ask(shop, "Where was Michael Mann born?", deadline=0.05, priority="high").tier == "schema"
    assert not GATE.queues["high"]


def test_a_burst_with_time_to_spare_is_served_whole_and_cancelling_frees_the_gate(shop):
    async def burst():
        tasks = [asyncio.create_task(shop.aretrieve(f"{QUESTION} {n}", deadline=60)) for n in range(300)]
        await asyncio.sleep(0.01)
        for task in tasks[::3]:
            task.cancel()
        return await asyncio.gather(*(task for number, task in enumerate(tasks) if number % 3))

    assert {evidence.tier for evidence in asyncio.run(burst())} == {"full"}
    assert shop.retrieve(QUESTION, deadline=5).tier == "full"


def test_bad_settings_are_named(kb):
    with pytest.raises(InputError, match="priority"):
        kb.retrieve(QUESTION, priority="urgent")
    with pytest.raises(InputError, match="cache"):
        KnowledgeBase(encoder=None, cache=-1)

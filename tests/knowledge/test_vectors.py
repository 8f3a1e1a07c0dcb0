import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkit import AgentKitError, Document, KnowledgeBase
from agentkit.knowledge import VectorIndex
from agentkit.knowledge.live import compaction
from agentkit.knowledge.search import coarse


def unit(count, dimension=48, seed=0):
    latent = np.random.default_rng(seed).normal(size=(count, 16))
    vectors = (latent @ np.random.default_rng(9).normal(size=(16, dimension))).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def recall(index, queries, k=10, allowed=None):
    scores, ids = index.search(queries, k, allowed)
    exact = np.where(True if allowed is None else allowed, queries @ index.vectors.astype("f4").T, -np.inf)
    assert np.allclose(scores, np.take_along_axis(exact, ids, axis=1), atol=1e-4)
    assert all(len(set(row)) == k for row in ids) and (np.diff(scores) <= 0).all()
    return (scores >= np.sort(exact)[:, [-k]] - 1e-5).mean()


def kind(index):
    return type(faiss.deserialize_index(index.codes)).__name__ if len(index.codes) else "exact"


VECTORS, QUERIES = unit(6000), unit(60, seed=1)


@pytest.fixture(scope="module", params=[None, "IVF32,PQ24x4fs", "HNSW8", "PCA16,IVF16,SQ8", "PQ24x4"])
def index(request):
    built = VectorIndex.build(VECTORS.astype(np.float16), factory=request.param)
    assert kind(built) != "exact"
    return built


@pytest.mark.parametrize("k", [1, 10, 200])
def test_recall_holds_for_any_k(index, k):
    assert recall(index, QUERIES, k) >= 0.95


@pytest.mark.parametrize("share", [0.9, 0.5, 0.15, 0.01])
def test_a_filter_keeps_the_recall(index, share):
    assert recall(index, QUERIES, allowed=np.random.default_rng(2).random(6000) < share) >= 0.95


def test_a_filter_that_bars_all_near_vectors_keeps_the_recall(index):
    near = QUERIES + 0.3 * unit(60, seed=3)  # As when a question is about another source's subject.
    each = (recall(index, q[None], allowed=VECTORS @ n < 0) for q, n in zip(QUERIES, near, strict=True))
    assert np.mean(list(each)) >= 0.95


def test_a_batch_gives_what_single_queries_give_on_any_thread(index):
    with ThreadPoolExecutor(4) as threads:
        singly = np.vstack(list(threads.map(lambda query: index.search(query, 10)[1], QUERIES)))
    assert (singly == index.search(QUERIES, 10)[1]).mean() > 0.99


def test_the_kind_of_index_follows_the_size(monkeypatch):
    monkeypatch.setattr(coarse, "_INVERTED", 6000)
    clustered = unit(64, seed=4)[np.arange(6060) % 64] + 0.1 * unit(6060, seed=5)
    built = [VectorIndex.build(clustered[60:][:count]) for count in (4000, 5000, 6000)]
    assert list(map(kind, built)) == ["exact", "IndexPQFastScan", "IndexIVFPQFastScan"]
    assert min(recall(index, clustered[:60]) for index in built) >= 0.95


def test_lists_are_dropped_if_most_would_be_probed(monkeypatch):
    monkeypatch.setattr(coarse, "_INVERTED", 6000)
    assert kind(VectorIndex.build(np.random.default_rng(0).normal(size=(6000, 48)))) == "IndexPQFastScan"


@pytest.mark.parametrize("dimension", [1, 7, 128])
def test_vectors_with_no_structure_keep_the_recall(dimension):
    noise = np.random.default_rng(0).normal(size=(5100, dimension)).astype(np.float32)
    assert recall(VectorIndex.build(noise[100:]), noise[:100]) >= 0.95


def test_given_queries_set_the_effort():
    easy, usual = (VectorIndex.build(VECTORS, own, "IVF64,Flat") for own in (QUERIES, None))
    assert easy.effort[1] != usual.effort[1]
    assert recall(easy, unit(100, seed=5)) >= 0.95


def test_equal_vectors_and_a_zero_query_still_give_k_results():
    assert recall(VectorIndex.build(np.ones((5000, 8))), unit(3, 8)) == 1
    assert recall(VectorIndex.build(VECTORS), np.zeros((1, 48))) == 1


@given(st.integers(1, 30), st.integers(1, 40), st.integers(0, 99))
def test_short_results_are_exact_and_not_padded(count, k, seed):
    vectors, allowed = unit(count, seed=seed), np.random.default_rng(seed).random(count) < 0.7
    expected = [row for row in np.argsort(-vectors @ QUERIES[0]) if allowed[row]][:k]
    assert VectorIndex.build(vectors).search(QUERIES[0], k, allowed)[1].tolist() == [expected]


@pytest.mark.parametrize(
    ("count", "factory", "expected"),
    [(10, "IVF64,Flat", "exact"), (100, "PQ8", "exact"), (5000, "IVF1024,PQ8", "IndexPQFastScan")],
)
def test_a_factory_string_waits_for_enough_vectors(count, factory, expected, capfd):
    assert kind(VectorIndex.build(VECTORS[:count], factory=factory)) == expected
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("factory", ["IDMap,IVF4,Flat", "IVF4,Flat,RFlat"])
def test_ids_stay_right_after_a_removal(factory):
    index = VectorIndex.build(VECTORS, factory=factory)
    assert kind(index) == "IndexIVFFlat"
    assert index.search(VECTORS[5], 1, np.arange(6000) > 0)[1].tolist() == [[5]]


def test_an_index_that_cannot_reach_the_recall_gives_way(caplog):
    noise = np.random.default_rng(0).normal(size=(5000, 64))
    assert kind(VectorIndex.build(noise, factory="PQ2x4fs")) == "exact"
    assert "cannot reach" in caplog.text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: VectorIndex.build([]), "matrix of numbers"),
        (lambda: VectorIndex.build(np.zeros((0, 8))), "no vectors"),
        (lambda: VectorIndex.build(np.zeros((8, 0))), "columns"),
        (lambda: VectorIndex.build(np.zeros((2, 100_000))), "columns"),
        (lambda: VectorIndex.build([[1, 2], [3]]), "same number of dimensions"),
        (lambda: VectorIndex.build([["a"]]), "matrix of numbers"),
        (lambda: VectorIndex.build([[1.0, 0.0], [np.nan, 0.0]]), "Row 1 .* NaN"),
        (lambda: VectorIndex.build(np.array([[1], [-np.inf]], "f2")), "Row 1 .* infinity"),
        (lambda: VectorIndex.build([[1e300, 0.0]]), "Row 0 .* too large"),
        (lambda: VectorIndex.build(unit(5), factory="Nonsense"), "'Nonsense'"),
        (lambda: VectorIndex.build(unit(5), factory="PQ7"), "48 dimensions"),
        (lambda: VectorIndex.build(unit(5), factory="IVF2000000000,Flat"), "no number above"),
        (lambda: VectorIndex.build(unit(5)).search(unit(1, 8), 1), "8 dimensions; the index has 48"),
        (lambda: VectorIndex.build(unit(5)).search(unit(1) * np.inf, 1), "Row 0 of the queries"),
        (lambda: VectorIndex.build(unit(5)).search(unit(1), 0), "k must"),
        (lambda: VectorIndex.build(unit(5)).search(unit(1), 1.5), "k must"),
        (lambda: VectorIndex.build(unit(5)).search(unit(1), 1, np.ones(4, bool)), "5 booleans"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(AgentKitError, match=message):
        call()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_search_does_not_hang_after_a_fork():
    script = """
import os, signal, sys
import numpy as np
from agentkit.knowledge import VectorIndex
vectors = np.random.default_rng(0).normal(size=(5000, 8))
index = VectorIndex.build(vectors)
before = index.search(vectors[:200], 5)[1]
if not os.fork():
    signal.alarm(60)
    os._exit(int((index.search(vectors[:200], 5)[1] != before).any()))
sys.exit(os.wait()[1] != 0)
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"OMP_NUM_THREADS": "2"}, check=True)


def test_one_thread_at_a_time_uses_a_gpu(monkeypatch):
    """A CPU index stands in for the GPU's, so this shows only our side of the calls."""
    busy, searches = threading.Lock(), []

    class OnGpu:
        def __init__(self, resources, device, index, options):
            self.index, self.add = index, index.add

        def search(self, queries, k):
            assert busy.acquire(blocking=False)
            time.sleep(0.002)
            searches.append(k)
            busy.release()
            return self.index.search(queries, k)

    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 1)
    monkeypatch.setattr(faiss, "index_cpu_to_gpu", OnGpu, raising=False)
    monkeypatch.setattr(faiss, "GpuClonerOptions", type("Options", (), {}), raising=False)
    monkeypatch.setattr(coarse, "_resources", object)
    index = VectorIndex.build(VECTORS)
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(lambda query: recall(index, query[None]), QUERIES)) == {1}
    assert recall(index, QUERIES, allowed=np.arange(6000) % 2 == 0) >= 0.95
    assert len(searches) == len(QUERIES)  # Removed rows are filtered on the CPU.


def numbered(texts):
    """An encoder that knows where each text lies: at the row of VECTORS whose number it spells in a to j."""
    digits = (text.split()[-1].translate(str.maketrans("abcdefghij", "0123456789", "qz")) for text in texts)
    return [VECTORS[int(own) if own.isdigit() else 0] for own in digits]


def spelled(number, mark):
    return mark + str(number).translate(str.maketrans("0123456789", "abcdefghij"))


def notes(start, stop):
    return [Document(str(n), spelled(n, "z")) for n in range(start, stop)]


def passage_index(kb):
    return kb._replica.current().segments[0].passage_vectors.index


def test_a_knowledge_base_keeps_its_ivf_pq_index_as_it_changes(tmp_path):
    def found(kb, number):
        return [passage.document for passage in kb.retrieve(spelled(number, "q")).passages]

    folder = tmp_path / "索引"
    with KnowledgeBase(folder, numbered) as kb:
        kb.reindex(index="IVF16,PQ24x4fs")
        kb.add(notes(0, 100), "notes")
        assert kind(passage_index(kb)) == "exact"
        kb.add(notes(100, 5000), "notes")
        assert kind(passage_index(kb)) == "IndexIVFPQFastScan"
        assert found(kb, 1005)[0] == "1005"
        kb.remove(documents=["1000"])
        assert found(kb, 1005)[0] == "1005" and "1000" not in found(kb, 1000)
    assert compaction.start(folder).wait() == 0
    with KnowledgeBase(folder, numbered) as kb:
        assert (kind(passage_index(kb)), len(passage_index(kb))) == ("IndexIVFPQFastScan", 4999)
        assert found(kb, 1005)[0] == "1005"
        kb.reindex(index=None)
        assert kind(passage_index(kb)) == "IndexPQFastScan"


def test_a_bad_factory_string_changes_nothing():
    with KnowledgeBase(encoder=numbered) as kb:
        kb.add(notes(0, 3))
        kb.reindex(index="PQ24x4fs")
        before = kb._replica.current()
        for arguments in (
            {"index": "PQ7"},
            {"index": ""},
            {"index": 7},
            {"encoder": lambda t: unit(len(t), 20)},
        ):
            with pytest.raises(AgentKitError, match="FAISS"):
                kb.reindex(**arguments)
        assert kb._replica.current() is before

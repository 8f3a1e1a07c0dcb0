"""VectorIndex beside exact search and FAISS's usual recipes, on real embeddings with real questions.

One thread, CPU time. The rivals get their quickest setting that reaches the recall on the test questions
themselves; VectorIndex is given the vectors alone.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from time import thread_time

import embeddings
import faiss
import numpy as np

from agentkit.knowledge import VectorIndex

K, RECALL, TIMED, ROUNDS = 10, 0.95, 500, 5
Search = Callable[[np.ndarray], np.ndarray]


def tenth_scores(vectors: np.ndarray, queries: np.ndarray) -> np.ndarray:
    parts = [np.partition(queries @ part.T, -K)[:, -K:] for part in np.array_split(vectors, 20)]
    return np.sort(np.hstack(parts))[:, -K]


def recall(ids: np.ndarray, vectors: np.ndarray, queries: np.ndarray, floors: np.ndarray) -> float:
    """A result counts if it scores as well as the true tenth, since equal texts tie."""
    return float(
        ((np.einsum("qkd,qd->qk", vectors[ids], queries) >= floors[:, None] - 1e-6) & (ids >= 0)).mean()
    )


def milliseconds(search: Search, queries: np.ndarray, batch: int) -> float:
    search(queries[-1:])  # The contender before has emptied the processor's caches.
    start = thread_time()
    for at in range(0, len(queries), batch):
        search(queries[at : at + batch])
    return 1000 * (thread_time() - start) / len(queries)


def timed(build: Callable[[], object]) -> tuple:
    start = thread_time()
    return build(), thread_time() - start


def filled(factory: str, vectors: np.ndarray):
    index = faiss.index_factory(vectors.shape[1], factory, faiss.METRIC_INNER_PRODUCT)
    index.train(vectors[:: max(1, len(vectors) // 40_000)])
    index.add(vectors)
    return index


def rescored(index, vectors: np.ndarray, fetch: int, settings) -> Search:
    def search(queries: np.ndarray) -> np.ndarray:
        ids = index.search(queries, fetch, params=settings)[1]
        scores = np.array([vectors[own] @ query for own, query in zip(ids, queries, strict=True)])
        return np.take_along_axis(ids, np.argpartition(-scores, K - 1)[:, :K], axis=1)

    return search


def ivf_pq(index, vectors: np.ndarray, queries: np.ndarray, reached: Callable) -> tuple[str, Search]:
    """For each number of candidates find the fewest probes that do, and keep the quickest pair."""
    options, probes = [], 1024
    for fetch in (256, 512, 1024, 2048, 4096):
        last = None
        while probes and reached(
            search := rescored(index, vectors, fetch, faiss.SearchParametersIVF(nprobe=probes))
        ):
            last, probes = (f"{probes} probes, {fetch} re-scored", search), probes - 64
        options += [last] if last else []
    return min(options, key=lambda option: milliseconds(option[1], queries[:100], 1))


def hnsw(index, vectors: np.ndarray, queries: np.ndarray, reached: Callable) -> tuple[str, Search]:
    for breadth in (round(64 * 2 ** (step / 2)) for step in range(17)):
        if reached(search := rescored(index, vectors, K, faiss.SearchParametersHNSW(efSearch=breadth))):
            break
    return f"efSearch {breadth}", search


def compare(label: str, stored: np.ndarray, asked: np.ndarray, rivals: list[str]) -> None:
    vectors, queries = stored.astype(np.float32), asked.astype(np.float32)
    floors = tenth_scores(vectors, queries)
    ours, seconds = timed(lambda: VectorIndex.build(stored))
    rows = [
        (repr(ours), lambda q: ours.search(q, K)[1], seconds, ours.codes.nbytes + ours.rotation.nbytes),
        ("Exact, NumPy", lambda q: np.argpartition(q @ vectors.T, -K)[:, -K:], 0, vectors.nbytes),
    ]
    for factory in rivals:
        index, seconds = timed(lambda factory=factory: filled(factory, vectors))
        setting, search = (hnsw if "HNSW" in factory else ivf_pq)(
            index, vectors, queries, lambda own: recall(own(queries), vectors, queries, floors) >= RECALL
        )
        rows.append((f"{factory}, {setting}", search, seconds, faiss.serialize_index(index).nbytes))
    rounds = np.array_split(queries[:TIMED], ROUNDS)  # Taken in turn, so that all meet the same load.
    times = np.median(
        [[[milliseconds(row[1], own, n) for n in (1, len(own))] for row in rows] for own in rounds], 0
    )
    print(f"\n{label}: {len(vectors):,} vectors, {len(queries):,} questions\n")
    print(
        "| Index | Recall@10 | ms, singly | Times ours | ms, in batches | Times ours | Build s | Index MB |"
    )
    print("| --- " * 8 + "|")
    for (name, search, seconds, size), own in zip(rows, times, strict=True):
        found = np.vstack([search(part) for part in np.array_split(queries, 10)])
        speeds = " | ".join(f"{ms:.3f} | {ms / first:.1f}" for ms, first in zip(own, times[0], strict=True))
        score = recall(found, vectors, queries, floors)
        print(f"| {name} | {score:.3f} | {speeds} | {seconds:.1f} | {size / 1e6:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True, help="A folder for the embeddings.")
    parser.add_argument(
        "--sets", nargs="+", default=["films", "others"], choices=["films", "others", "million"]
    )
    options = parser.parse_args()
    data, cache = options.data, options.cache
    faiss.omp_set_num_threads(1)
    films = embeddings.embedded(embeddings.film_questions(data, "test"), cache)
    multihop = embeddings.embedded(embeddings.multihop_questions(data), cache)
    if "films" in options.sets:
        # "np" skips a minute of training for polysemous search, which is not used.
        compare(
            "MetaQA facts", embeddings.embedded(embeddings.film_facts(data), cache), films, ["IVF1024,PQ32np"]
        )
    if "others" in options.sets:
        for label, texts in (
            ("Multi-hop passages", embeddings.passages),
            ("FB15k-237 facts", embeddings.freebase_facts),
        ):
            compare(label, embeddings.embedded(texts(data), cache), multihop, [])
    if "million" in options.sets:
        compare("Facts and paths", embeddings.million(data, cache), films[::2], ["HNSW16"])


if __name__ == "__main__":
    main()

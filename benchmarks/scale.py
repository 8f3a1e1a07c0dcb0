"""Load, reopen, memory and query time on generated graphs with skewed degrees, with embedding off."""

import argparse
import multiprocessing
import resource
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import metaqa
import numpy as np
import psutil

from agentkit import KnowledgeBase

RELATIONS = [
    "supplies",
    "owns",
    "located_in",
    "funded_by",
    "licenses",
    "audits",
    "competes_with",
    "founded_by",
]
QUESTIONS = [
    "Who supplies {}?",
    "Where is the owner of {} located?",
    "Who funds the suppliers of the owner of {}?",
]
FACTS_AN_ENTITY = 5


def facts(count: int):
    """Give subjects spread evenly, and objects by Zipf's law, so that a few are hubs."""
    random, entities = np.random.default_rng(0), count // FACTS_AN_ENTITY
    for _ in range(count // 10_000):
        subjects = random.integers(entities, size=10_000).tolist()
        targets = (entities ** random.random(10_000)).astype(int).tolist()
        relations = random.choice(RELATIONS, 10_000).tolist()
        yield from (
            (f"Firm {s}", r, f"Firm {o}") for s, r, o in zip(subjects, relations, targets, strict=True)
        )


def load(folder: Path, count: int) -> dict:
    start = perf_counter()
    with KnowledgeBase(folder, encoder=None) as kb:
        stored = kb.add(facts(count)).facts
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    disk = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6
    return {
        "Facts": stored,
        "Load (s)": perf_counter() - start,
        "Peak memory in loading (MB)": peak,
        "Disk (MB)": disk,
    }


def latencies(kb: KnowledgeBase, asked: list[str]) -> np.ndarray:
    times = []
    for question in asked:
        start = perf_counter()
        kb.retrieve(question)
        times.append(1000 * (perf_counter() - start))
    return np.percentile(times, [50, 99])


def idle_and_busy(kb: KnowledgeBase, asked: list[str], fact: Callable[[int], tuple]) -> dict:
    """Time the questions alone, then while another thread adds 100 facts a second, one by one."""
    results = dict(zip(("Query p50 (ms)", "Query p99 (ms)"), latencies(kb, asked), strict=True))
    stop, written, start = threading.Event(), 0, perf_counter()

    def write() -> None:
        nonlocal written
        while not stop.is_set():
            kb.add([fact(written)])
            written += 1
            time.sleep(max(0, start + written / 100 - perf_counter()))

    writer = threading.Thread(target=write)
    writer.start()
    results["Query p50 under writes (ms)"], results["Query p99 under writes (ms)"] = latencies(kb, asked)
    stop.set()
    results["Writes a second"] = written / (perf_counter() - start)
    writer.join()
    return results


def serve(folder: Path, count: int) -> dict:
    entities = np.random.default_rng(1).integers(count // FACTS_AN_ENTITY, size=1500)
    asked = [QUESTIONS[number % 3].format(f"Firm {entity}") for number, entity in enumerate(entities)]
    KnowledgeBase(encoder=None).retrieve("Who?")
    empty, start = psutil.Process().memory_info().rss, perf_counter()
    with KnowledgeBase(folder, encoder=None, cache=0) as kb:
        kb.retrieve(asked[0])
        results = {"Reopen and answer once (s)": perf_counter() - start}
        results |= idle_and_busy(kb, asked, lambda n: (f"Newcomer {n}", "supplies", f"Firm {7 * n}"))
        return results | {"Resident bytes a fact": (psutil.Process().memory_info().rss - empty) / count}


def films(folder: Path, data: Path) -> dict:
    asked = [own["question"] for hops in (1, 2, 3) for own in metaqa.questions(data, hops, "test", 2000)]
    with KnowledgeBase(folder, cache=0) as kb:
        kb.add(data / "metaqa/kb.txt")
        latencies(kb, asked)  # Otherwise only the idle pass would encode new words.
        return idle_and_busy(kb, asked, lambda n: (f"Sequel Number {n}", "has_genre", "Drama"))


def in_new_process(function: Callable[..., dict], *arguments: object) -> dict:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[1_000_000, 10_000_000])
    parser.add_argument("--data", type=Path, help="Also time MetaQA under writes, with embedding on.")
    options, columns = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        for count in options.sizes:
            folder = Path(scratch, str(count))
            columns.append(in_new_process(load, folder, count) | in_new_process(serve, folder, count))
        if options.data:
            columns.append(in_new_process(films, Path(scratch, "films"), options.data))
    for label in columns[0]:
        cells = (f"{column[label]:,.2f}".removesuffix(".00") if label in column else "" for column in columns)
        print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

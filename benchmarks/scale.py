"""Load, reopen, memory and query time on generated graphs with skewed degrees, with embedding off."""

import argparse
import multiprocessing
import resource
import tempfile
import threading
import time
from pathlib import Path
from time import perf_counter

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


def latencies(kb: KnowledgeBase, count: int, seed: int) -> np.ndarray:
    times = []
    for number, entity in enumerate(
        np.random.default_rng(seed).integers(count // FACTS_AN_ENTITY, size=9000)
    ):
        start = perf_counter()
        kb.retrieve(QUESTIONS[number % 3].format(f"Firm {entity}"))
        times.append(1000 * (perf_counter() - start))
    return np.percentile(times, [50, 99])


def serve(folder: Path, count: int) -> dict:
    KnowledgeBase(encoder=None).retrieve("Who?")
    empty = psutil.Process().memory_info().rss
    start = perf_counter()
    with KnowledgeBase(folder, encoder=None) as kb:
        kb.retrieve("Who supplies Firm 99?")
        results = {"Reopen and answer once (s)": perf_counter() - start}
        results["Query p50 (ms)"], results["Query p99 (ms)"] = latencies(kb, count, 1)
        results["Resident bytes a fact"] = (psutil.Process().memory_info().rss - empty) / count
        stop, written, start = threading.Event(), 0, perf_counter()

        def write() -> None:
            nonlocal written
            while not stop.is_set():
                kb.add([(f"Newcomer {written}", "supplies", f"Firm {written * 7}")])
                written += 1
                time.sleep(max(0, start + written / 100 - perf_counter()))

        writer = threading.Thread(target=write)
        writer.start()
        results["Query p50 under writes (ms)"], results["Query p99 under writes (ms)"] = latencies(
            kb, count, 1
        )
        stop.set()
        results["Writes a second"] = written / (perf_counter() - start)
        writer.join()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[1_000_000, 10_000_000])
    columns = []
    for count in parser.parse_args().sizes:
        with (
            tempfile.TemporaryDirectory() as folder,
            multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh,
        ):
            columns.append(
                fresh.apply(load, (Path(folder), count)) | fresh.apply(serve, (Path(folder), count))
            )
    for label in columns[0]:
        print(
            f"| {label} | "
            + " | ".join(f"{column[label]:,.2f}".removesuffix(".00") for column in columns)
            + " |"
        )


if __name__ == "__main__":
    main()

"""Whether retrievals keep their deadlines; what each tier costs and gets right; what the cache saves.

The cache of results is off, except where it is what is measured.
"""

import argparse
import tempfile
import threading
import time
from pathlib import Path
from time import perf_counter

import metaqa
import numpy as np
import scale

from agentkit import KnowledgeBase
from agentkit.knowledge import OnnxEncoder
from agentkit.knowledge.learning.examples import spelling

DEADLINES, GRACE, PROMISE = (0.005, 0.02, 0.12), 0.002, 0.12


def timed(call, arguments):
    """Give the seconds that each call took, and what `call` gave."""
    rows = []
    for argument in arguments:
        start = perf_counter()
        result = call(argument)
        rows.append((perf_counter() - start, result))
    return np.array([seconds for seconds, _ in rows]), [result for _, result in rows]


def row(label, seconds, tiers, limit):
    shares = " ".join(f"{tier} {tiers.count(tier) / len(tiers):.0%}" for tier in sorted(set(tiers) - {None}))
    print(
        f"| {label} | {len(seconds):,} | {np.mean(seconds <= limit):.2%} | {1000 * np.median(seconds):.1f} "
        f"| {1000 * seconds.max():.1f} | {shares} |",
        flush=True,
    )


def asking(kb, deadline):
    return lambda question: kb.retrieve(question, deadline=deadline).tier


def on_time(name, kb, asked):
    for deadline in DEADLINES:
        row(f"{name}, {1000 * deadline:g} ms", *timed(asking(kb, deadline), asked), deadline + GRACE)


def first_questions(folder, asked):
    with KnowledgeBase(folder, cache=0) as kb:
        return timed(asking(kb, PROMISE), asked)


def under_writes(kb, asked):
    stop = threading.Event()

    def write():
        for number in range(10**9):
            kb.add([(f"Sequel {number} {copy}", "has_genre", "Drama") for copy in range(1 + number % 10)])
            if stop.is_set():
                return

    writer = threading.Thread(target=write)
    writer.start()
    try:
        return timed(asking(kb, PROMISE), asked)
    finally:
        stop.set()
        writer.join()


def tiers_and_cache(folder, examples):
    asked = [example["question"] for example in examples]
    print("| Tier | Median ms | p99 ms | Hits@1 |")
    with KnowledgeBase(folder, cache=0) as kb:
        rows = {tier: [] for tier in ("full", "subgraph", "schema")}
        for start in range(0, len(examples), 50):  # In turns, so that all meet the same machine.
            for tier in list(rows)[:: 1 if start % 100 else -1]:
                for example in examples[start : start + 50]:
                    began = perf_counter()
                    first = kb.retrieve(example["question"], tier=tier).answers[:1]
                    took, right = perf_counter() - began, set(map(spelling, example["answers"]))
                    rows[tier].append((took, any(spelling(answer.text) in right for answer in first)))
    for tier, own in rows.items():
        seconds, hits = np.array(own).T
        median, tail = 1000 * np.percentile(seconds, [50, 99])
        print(f"| {tier} | {median:.3f} | {tail:.3f} | {hits.mean():.1%} |", flush=True)
    with KnowledgeBase(folder) as kb:
        some = list(dict.fromkeys(asked))[:500]
        missed, hit = (
            np.median(timed(lambda question: kb.retrieve(question).tier, some)[0]) for _ in range(2)
        )
    print(f"Not cached {1000 * missed:.3f} ms; cached {1000 * hit:.3f} ms; {missed / hit:.0f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--facts", type=int, default=10_000_000, help="in the generated graph")
    parser.add_argument("--work", type=Path, default=Path(".bench"), help="where that graph is kept")
    options = parser.parse_args()
    by_hops = (metaqa.questions(options.data, hops, "test", 700) for hops in (1, 2, 3))
    examples = [example for three in zip(*by_hops, strict=True) for example in three]
    asked = [example["question"] for example in examples]
    with tempfile.TemporaryDirectory() as scratch:
        with KnowledgeBase(folder := Path(scratch, "films")) as kb:
            kb.add(options.data / "metaqa/kb.txt")
        tiers_and_cache(folder, examples)
        print("| Case | Requests | On time | Median ms | Longest ms | Tiers |")
        row("A bare sleep of 5 ms", *timed(time.sleep, [0.005] * 1000), 0.005 + GRACE)
        with KnowledgeBase(folder, cache=0) as kb:
            on_time("MetaQA", kb, asked)
        starts = [
            scale.in_new_process(first_questions, folder, asked[at : at + 5]) for at in range(0, 100, 5)
        ]
        seconds, tiers = (np.concatenate(part) for part in zip(*starts, strict=True))
        row("The first five in a new process", seconds, tiers.tolist(), PROMISE)
        real = OnnxEncoder()
        with KnowledgeBase(folder, lambda texts: time.sleep(0.5) or real.encode(texts), cache=0) as kb:
            paced = timed(
                lambda question: (time.sleep(0.02), timed(asking(kb, PROMISE), [question])), asked[:600]
            )
            seconds, tiers = (
                np.concatenate(part) for part in zip(*(own for _, own in paced[1]), strict=True)
            )
            row("An encoder that takes 500 ms", seconds, tiers.tolist(), PROMISE)
        with KnowledgeBase(folder, cache=0) as kb:
            row("A thread that writes without a pause", *under_writes(kb, asked), PROMISE)
    if not (folder := options.work / f"firms-{options.facts}").exists():
        options.work.mkdir(exist_ok=True)
        scale.in_new_process(scale.load, folder, options.facts)
    # Every tenth question starts at one of the hundred largest hubs.
    entities = np.random.default_rng(1).integers(options.facts // scale.FACTS_AN_ENTITY, size=1500)
    entities[::10] %= 100
    with KnowledgeBase(folder, encoder=None, cache=0) as kb:
        asked = [scale.QUESTIONS[number % 3].format(f"Firm {own}") for number, own in enumerate(entities)]
        on_time(f"{options.facts:,} facts", kb, asked)


if __name__ == "__main__":
    main()

"""Open-loop load on MetaQA through `aretrieve`, with a deadline of 120 ms and the cache of results off.

Requests arrive at random, whatever became of the earlier ones, and are timed from when they were due. One in
ten has high priority, and four have low. A result is useful if it is on time and holds facts. The generator
shares the process, so its own cost counts against us.
"""

import argparse
import asyncio
import tempfile
from array import array
from collections import Counter
from itertools import cycle
from pathlib import Path
from time import perf_counter

import metaqa
import numpy as np
import psutil

from agentkit import KnowledgeBase
from agentkit.errors import OverloadError

DEADLINE = 0.12
PRIORITIES = ["high", *["normal", "low"] * 4, "normal"]


async def offer(kb, asked, rate, seconds):
    """Give the outcomes' counts, the high-priority latencies, and the MB in use at each tenth of the run."""
    outcomes, urgent, memory, running = Counter(), array("f"), [], set()

    async def ask(question, priority, due):
        try:
            left = max(0, due + DEADLINE - perf_counter())
            evidence = await kb.aretrieve(question, deadline=left, priority=priority)
        except OverloadError:
            outcomes["refused"] += 1
            return
        took = perf_counter() - due
        useful = took <= DEADLINE and bool(evidence.facts)
        outcomes.update(["late" if took > DEADLINE else evidence.tier, *["useful"] * useful])
        if priority == "high":
            urgent.append(took)
            outcomes["useful of high priority"] += useful

    random, start = np.random.default_rng(0), perf_counter()
    due = start
    for question, priority in zip(cycle(asked), cycle(PRIORITIES)):
        if (due := due + random.exponential(1 / rate)) > start + seconds:
            break
        if due > start + seconds * (len(memory) + 1) / 10.01:
            memory.append(round(psutil.Process().memory_info().rss / 1e6))
        if (early := due - perf_counter()) > 0 or len(running) > 2000:
            await asyncio.sleep(early)
        running.add(task := asyncio.create_task(ask(question, priority, due)))
        task.add_done_callback(running.discard)
    await asyncio.gather(*running)
    return outcomes, urgent, memory


async def capacity(kb, asked, seconds):
    """Give the most requests a second that are answered in the full tier, by one caller or by several."""

    async def caller(questions, end):
        count = 0
        while perf_counter() < end:
            count += (await kb.aretrieve(next(questions), deadline=DEADLINE)).tier == "full"
        return count

    rates = []
    for callers in (1, 4, 16):
        questions, end = cycle(asked), perf_counter() + seconds
        rates.append(sum(await asyncio.gather(*(caller(questions, end) for _ in range(callers)))) / seconds)
    return max(rates)


async def run(kb, asked, seconds):
    full = await capacity(kb, asked, 4)
    print(f"Capacity: {full:.0f} a second")
    for times, duration in ((0.5, 8), (0.8, 8), (1, 8), (1.5, 8), (2, 8), (5, seconds)):
        outcomes, urgent, memory = await offer(kb, asked, times * full, duration)
        useful, served = outcomes.pop("useful", 0) / duration, outcomes.pop("useful of high priority")
        shares = ", ".join(f"{name} {count / outcomes.total():.1%}" for name, count in outcomes.most_common())
        print(
            f"{times}x for {duration} s: {useful:.0f} useful a second; "
            f"high priority {served / len(urgent):.1%} useful, "
            f"p99 {1000 * np.percentile(urgent, 99):.0f} ms; {shares}",
            flush=True,
        )
    print("MB at each tenth:", *memory)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seconds", type=int, default=600, help="at five times the capacity")
    options = parser.parse_args()
    by_hops = (metaqa.questions(options.data, hops, "test", 3000) for hops in (1, 2, 3))
    asked = [example["question"] for three in zip(*by_hops, strict=True) for example in three]
    with tempfile.TemporaryDirectory() as folder, KnowledgeBase(folder, cache=0) as kb:
        kb.add(options.data / "metaqa/kb.txt")
        asyncio.run(run(kb, asked, options.seconds))


if __name__ == "__main__":
    main()

"""LRUKCache beside LRU and TinyLFU (theine) on real traces, and adaptive TTL beside a fixed one.

The cache's constants were chosen at a quarter, once and twice each trace's usual size. The other sizes
were not looked at until then.
"""

import argparse
import gzip
import random
from bisect import bisect
from itertools import accumulate
from pathlib import Path
from time import thread_time

import cachetools
import theine

from agentkit.runtime import LRUKCache
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.ttl import AdaptiveTTL

TRACES = {"oltp": 1000, "web07": 1000, "web12": 1000, "multi2": 1000, "sprite": 500, "gli": 1000}
KEYS, REQUESTS, RATE, TTL = 200, 100_000, 10.0, 192.0
# The share of the keys that change, and their mean seconds between changes. The rest never do.
MIXES = [(0.2, 60.0), (0.5, 60.0), (0.2, 600.0), (1.0, 600.0)]


def hit_rate(cache, keys):
    hits = 0
    for key in keys:
        if cache.get(key) is None:
            cache[key] = key
        else:
            hits += 1
    return 100 * hits / len(keys)


def tinylfu_hit_rate(size, keys):
    cache, hits = theine.Cache(size), 0
    for key in keys:
        if cache.get(key)[1]:
            hits += 1
        else:
            cache.set(key, key)
    cache.close()
    return 100 * hits / len(keys)


def traces(data, scales):
    print("| Trace | Entries | LRU | TinyLFU | LRU-K |\n| --- | --- | --- | --- | --- |")
    for name, usual in TRACES.items():
        with gzip.open(data / "cache_traces" / f"{name}.txt.gz") as lines:
            keys = list(map(int, lines))
        for size in (round(usual * scale) for scale in scales):
            lru, ours = (hit_rate(kind(size), keys) for kind in (cachetools.LRUCache, LRUKCache))
            print(f"| {name} | {size} | {lru:.2f} | {tinylfu_hit_rate(size, keys):.2f} | {ours:.2f} |")


def speeds():
    for size in 1000, 100_000:
        for kind in cachetools.LRUCache, LRUKCache:
            cache, start = kind(size), None
            for key in range(size + 50_000):
                start = thread_time() if key == size else start
                cache[key] = key
            miss, keys = (thread_time() - start) / 50_000, random.Random(0).choices(list(cache), k=100_000)
            start = thread_time()
            for key in keys:
                cache[key]
            hit = (thread_time() - start) / len(keys)
            print(f"{kind.__name__} of {size:,}: hit {hit * 1e6:.2f} µs, eviction {miss * 1e6:.2f} µs")


def simulated(changing, between):
    """Give (time, key, true value) for Poisson requests to Zipf keys, whose changes are Poisson too."""
    rng, now, requests = random.Random(0), 0.0, []
    weights = list(accumulate(1 / rank for rank in range(1, KEYS + 1)))
    # Spread evenly over the ranks, so that the share holds among the popular keys too.
    changes = {k: 0.0 for k in range(KEYS) if int((k + 1) * changing) > int(k * changing)}
    values = [0] * KEYS
    for _ in range(REQUESTS):
        now += rng.expovariate(RATE)
        key = bisect(weights, rng.random() * weights[-1])
        while changes.get(key, now) < now:
            changes[key] += rng.expovariate(1 / between)
            values[key] += 1
        requests.append((now, key, str(values[key])))
    return requests


def adaptive(requests):
    """Give the fetches and the stale answers of the real cache, on a simulated clock."""
    now = fetches = stale = 0

    def fetch(value):
        nonlocal fetches
        fetches += 1
        yield from ()
        return value

    cache = AdaptiveTTL("simulation", TTL, str, clock=lambda: now)
    for now, key, value in requests:  # noqa: B007
        try:
            next(cache.get(key, fetch(value), Deadline(), bool))
        except StopIteration as end:
            stale += end.value != value
    return fetches, stale


def fixed(requests, ttl):
    held, fetches, stale = {}, 0, 0
    for now, key, value in requests:
        if key not in held or now - held[key][0] >= ttl:
            held[key], fetches = (now, value), fetches + 1
        stale += held[key][1] != value
    return fetches, stale


def lifetimes():
    print("| Keys that change | Every | Stale | Adaptive: fetches | Fixed, as stale: fetches | Saved |")
    print("| --- | --- | --- | --- | --- | --- |")
    for changing, between in MIXES:
        fetches, stale = adaptive(requests := simulated(changing, between))
        low, high = 0.0, 2 * TTL
        for _ in range(12):
            middle = (low + high) / 2
            low, high = (middle, high) if fixed(requests, middle)[1] < stale else (low, middle)
        rival = fixed(requests, high)[0]  # The end that is at least as stale, which favours it.
        print(
            f"| {changing:.0%} | {between:g} s | {stale / REQUESTS:.1%} | {fetches:,} | {rival:,} "
            f"| {1 - fetches / rival:.0%} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="The folder that holds cache_traces. Without it, no traces."
    )
    parser.add_argument("--scales", type=float, nargs="+", default=[1, 0.5, 1.5, 4], help="Of usual sizes.")
    arguments = parser.parse_args()
    if arguments.data:
        traces(arguments.data, arguments.scales)
    speeds()
    lifetimes()

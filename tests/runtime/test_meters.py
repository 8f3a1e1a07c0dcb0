import asyncio
import math
import os
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkit.runtime import meters


@pytest.fixture(autouse=True)
def afresh():
    meters.reset()
    yield
    meters.reset()


@given(st.lists(st.floats(1e-6, 1e3), min_size=1, max_size=200))
def test_figures_match_those_of_the_whole_sample(times):
    meters.reset()
    for seconds in times:
        meters.record({"run": 4 * seconds, "run/model": seconds})
    stage = meters.stages()["run/model"]
    assert stage.count == len(times)
    assert stage.mean == pytest.approx(statistics.fmean(times))
    assert stage.deviation == pytest.approx(statistics.pstdev(times), abs=1e-9)
    assert stage.share == pytest.approx(0.25)
    for percent, found in [(50, stage.p50), (95, stage.p95), (99, stage.p99)]:
        assert found == pytest.approx(sorted(times)[math.ceil(len(times) * percent / 100) - 1], rel=0.0251)


def test_times_beyond_the_buckets_still_count():
    for seconds in (0.0, 0.0, 1e6):
        meters.record({"run": seconds})
    stage = meters.stages()["run"]
    assert (stage.p50, stage.p99) == (0.0, 1e6)


def test_nothing_is_lost_across_threads_and_tasks():
    async def task():
        for _ in range(500):
            meters.record({"run": 0.002})
            meters.count("tokens", "m", "input", amount=3)
            await asyncio.sleep(0)

    async def thread():
        await asyncio.gather(task(), task())
        meters.stages()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: asyncio.run(thread()), range(8)))
    finally:
        sys.setswitchinterval(interval)
    assert meters.stages()["run"].count == 8000
    assert meters.counts() == {("tokens", "m", "input"): 24000}


def test_memory_is_bounded_and_totals_are_kept():
    for n in range(5000):
        meters.count("breaker", f"tool {n}", "open")
        meters.record({f"stage {n}": 1.0})
    assert max(len(meters._new_counts), len(meters._new_timings)) < meters.BATCH
    counts, stages = meters.counts(), meters.stages()
    assert len(counts) == len(stages) == meters.MOST_SERIES + 1
    assert sum(counts.values()) == sum(stage.count for stage in stages.values()) == 5000


def test_a_caller_who_changes_timings_does_not_change_the_totals():
    meters.record(timings := {"run": 1.0})
    timings["run"] = 9.0
    assert meters.stages()["run"].mean == 1.0


def test_the_table_keeps_a_stage_under_its_outer_one():
    meters.record({"run": 0.004, "run/model": 0.001})
    meters.record({"retrieve": 0.5})
    meters.record({"run": 0.004, "run/tools": 0.002})
    assert [line.split() for line in str(meters.stages()).splitlines()[1:]] == [
        ["run", "2", "4.000", "0.000", "4.000", "4.000", "4.000", "100%"],
        ["model", "1", "1.000", "0.000", "1.000", "1.000", "1.000", "12%"],
        ["tools", "1", "2.000", "0.000", "2.000", "2.000", "2.000", "25%"],
        ["retrieve", "1", "500.000", "0.000", "500.000", "500.000", "500.000", "100%"],
    ]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_process_starts_from_nothing():
    meters.count("tier", "full")
    with meters._folding:
        if (child := os.fork()) == 0:
            os._exit(len(meters.counts()))
    assert os.waitpid(child, 0)[1] == 0

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentkit.errors import DeadlineError
from agentkit.runtime import meters
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.memo import Memo

NEVER = Deadline()


@pytest.fixture
def pool():
    with ThreadPoolExecutor(9) as threads:
        yield threads


def lead(pool, memo, outcome, **options):
    """Starts a computation of "key", which ends when the event is set."""
    began, release = threading.Event(), threading.Event()

    def compute():
        began.set()
        release.wait(5)
        return outcome()

    future = pool.submit(memo.get, "key", compute, NEVER, **options)
    began.wait(5)
    return future, release


def test_concurrent_misses_compute_once(pool):
    memo = Memo("once", 10)
    _, release = lead(pool, memo, lambda: "first")
    waiters = [pool.submit(memo.get, "key", lambda: "second", NEVER) for _ in range(8)]
    time.sleep(0.05)
    release.set()
    assert {waiter.result() for waiter in waiters} == {"first"}
    assert [meters.counts()["cache", "once", kind] for kind in ("hit", "miss")] == [8, 1]


def test_a_waiter_keeps_its_own_deadline(pool):
    leader, release = lead(pool, memo := Memo("m", 10), lambda: 1)
    with pytest.raises(DeadlineError):
        memo.get("key", lambda: 2, Deadline(0.01))
    release.set()
    assert leader.result() == memo.peek("key") == 1


@pytest.mark.parametrize("outcome", [lambda: 1 / 0, lambda: "degraded"])
def test_when_the_leader_gives_nothing_to_keep_the_waiters_compute_side_by_side(pool, outcome):
    memo, all_in = Memo("m", 10), threading.Barrier(4, timeout=5)
    _, release = lead(pool, memo, outcome, keep=lambda value: value != "degraded")
    waiters = [pool.submit(memo.get, "key", all_in.wait, NEVER) for _ in range(4)]
    time.sleep(0.2)
    release.set()
    assert sorted(waiter.result() for waiter in waiters) == [0, 1, 2, 3]
    assert memo.peek("key") in range(4)


def test_what_was_being_computed_at_a_clear_is_not_kept_or_joined(pool):
    leader, release = lead(pool, memo := Memo("m", 10), lambda: "old")
    memo.clear()
    assert memo.get("key", lambda: "new", Deadline(1)) == "new"
    release.set()
    assert (leader.result(), memo.peek("key")) == ("old", "new")


def test_a_hung_computation_does_not_own_its_key_for_ever(pool, monkeypatch):
    _, release = lead(pool, memo := Memo("m", 10), lambda: 1)
    monkeypatch.setattr("agentkit.runtime.memo.monotonic", lambda: time.monotonic() + 31)
    assert memo.get("key", lambda: 2, Deadline(1)) == 2
    release.set()


def test_a_value_that_is_too_large_is_given_but_not_kept():
    memo = Memo("m", 4, len)
    memo.put("key", "old")
    memo.put("key", "much too long")
    assert memo.get("key", lambda: "also too long", NEVER) == "also too long"
    assert len(memo) == 0

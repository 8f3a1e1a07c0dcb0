from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit import AgentKitError
from agentkit.runtime import Breaker, RateLimit, guards


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(guards, "monotonic", lambda: held.now)
    return (held := SimpleNamespace(now=0.0))


def test_a_breaker_opens_on_failures_in_a_row_and_then_lets_one_trial_through(clock):
    breaker = Breaker(2, cooldown=10)
    breaker.failed("it", "down")
    breaker.succeeded("it")
    breaker.failed("it", "down")
    assert breaker.refusal() is None
    breaker.failed("it", "down")
    assert "2 failures in a row (the last: down). It is tried again in 10.0 s." in breaker.refusal()
    for clock.now in 10, 20:  # The first trial never reports.
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(lambda _: breaker.refusal(), range(50))).count(None) == 1
    breaker.succeeded("it")
    assert [breaker.refusal(), breaker.refusal(), breaker.is_open] == [None, None, False]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(1, 5), st.lists(st.tuples(st.integers(0, 6), st.integers(0, 30)), max_size=50))
def test_a_rate_limit_gives_each_call_the_earliest_turn_that_keeps_it(calls, asks):
    limit, now, starts = RateLimit(calls, per=10), 0, []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(guards, "monotonic", lambda: now)
        for pause, within in asks:
            now += pause
            turn = next(t for t in range(now, now + 99) if sum(start > t - 10 for start in starts) < calls)
            assert limit.reserve(within) == (turn - now if turn - now < within else None)
            starts += [turn] * (turn - now < within)


@pytest.mark.parametrize("kind", [Breaker, RateLimit])
@pytest.mark.parametrize("arguments", [(0,), (1.5,), (1, 0), (1, float("nan")), (1, "9")])
def test_bad_settings_are_refused(kind, arguments):
    with pytest.raises(AgentKitError, match="must be"):
        kind(*arguments)

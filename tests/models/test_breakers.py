"""Breakers and rate limits on hosted models, against a server that misbehaves on request."""

import time

import pytest

from agentkit.errors import ContextError, DeadlineError, InputError, ModelError
from agentkit.models import FallbackModel, OpenAIModel
from agentkit.runtime import Breaker, RateLimit
from agentkit.testing import ScriptedModel

WORDS = b'data: {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n'
FINE = 200, lambda: [WORDS], {"Content-Type": "text/event-stream"}
DOWN = 503, {"error": {"message": "Could not serve: a private question"}}, {"retry-after": "0"}
STALLED = 200, lambda: [5], {"Content-Type": "text/event-stream"}


def model_at(url, **settings):
    return OpenAIModel("m", base_url=url, **{"retries": 0, **settings})


def test_by_default_five_failures_stop_the_requests_and_a_chain_moves_on(server, stream):
    server.replies += [DOWN] * 5
    chain = FallbackModel([model := model_at(server.url), ScriptedModel(["spare"])])
    assert [stream(chain)[-1].text for _ in range(8)] == ["spare"] * 8
    assert len(server.requests) == 5
    with pytest.raises(
        ModelError, match=r"m at http.* not asked: its circuit breaker .*status 503"
    ) as caught:
        stream(model)
    assert "private" not in str(caught.value)


def test_it_closes_when_the_server_is_back(server, stream):
    server.replies += [DOWN, FINE, FINE]
    model = model_at(server.url, breaker=Breaker(1, cooldown=0.05))
    with pytest.raises(ModelError, match="503"):
        stream(model)
    time.sleep(0.06)
    assert [stream(model)[-1].text for _ in range(2)] == ["Hi", "Hi"]


@pytest.mark.parametrize("reply", [None, (429, {}, {}), STALLED, (200, lambda: [b":", None], {})])
def test_what_counts_as_a_failure(server, dead_url, stream, reply):
    server.replies.append(reply)
    model = model_at(server.url if reply else dead_url, timeout=0.1, breaker=(breaker := Breaker(1)))
    with pytest.raises(ModelError):
        stream(model)
    assert breaker.is_open


def test_bad_requests_short_deadlines_and_retries_that_succeed_do_not(server, stream):
    too_long = 500, {"error": {"message": "The request exceeds the context size"}}, {}
    server.replies += [(400, {}, {}), (401, {}, {}), too_long, DOWN, FINE, STALLED]
    model = model_at(server.url, retries=1, breaker=(breaker := Breaker(1)))
    for error in ModelError, ModelError, ContextError:
        with pytest.raises(error, match="answered"):
            stream(model)
    assert stream(model)[-1].text == "Hi"
    for deadline in 0.1, 0:
        with pytest.raises(DeadlineError):
            stream(model, deadline=deadline)
    assert not breaker.is_open


def test_it_can_be_turned_off(server, stream):
    server.replies += [DOWN] * 7
    model = model_at(server.url, breaker=False)
    for _ in range(7):
        with pytest.raises(ModelError, match="answered 503"):
            stream(model)


def test_a_rate_limit_spaces_requests_and_their_retries(server, stream):
    server.replies += [DOWN, FINE, FINE]
    model, start = model_at(server.url, retries=1, rate_limit=RateLimit(1, per=0.1)), time.monotonic()
    assert [stream(model)[-1].text for _ in range(2)] == ["Hi", "Hi"]
    assert time.monotonic() - start >= 0.2


def test_a_turn_that_would_come_too_late_is_not_waited_for(server, stream):
    server.replies += [FINE]
    stream(model := model_at(server.url, rate_limit=RateLimit(1, per=3600)))
    for each in model, FallbackModel([model, model]):
        with pytest.raises(DeadlineError, match="rate limit of 1 in 3600 s"):
            stream(each, deadline=600)
    assert stream(FallbackModel([model, ScriptedModel(["spare"])]), deadline=600)[-1].text == "spare"
    assert len(server.requests) == 1


@pytest.mark.parametrize("settings", [{"breaker": 5}, {"rate_limit": 5}])
def test_bad_settings_are_refused(dead_url, settings):
    with pytest.raises(InputError, match="must be"):
        model_at(dead_url, **settings)

"""A failing server ends the request on time, with its cause and without the key."""

import asyncio
import json
import logging
import time
import traceback
from email.utils import formatdate

import pytest

from agentkit import Agent
from agentkit.errors import ContextError, DeadlineError, ModelError
from agentkit.models import AnthropicModel, Delta, Message, OpenAIModel, OpenAIResponsesModel, exchange
from agentkit.models.failures import wait_before_retry
from agentkit.models.http import Endpoint

HELLO = [Message("user", "Hello")]
KEY = "sk-not-a-real-key"
FINE = (200, {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}, {})
SOON = {"retry-after-ms": "1"}


def event(data):
    return f"data: {json.dumps(data)}\n\n".encode()


def chunks(*pieces):
    return 200, lambda: pieces, {}


WORD = event({"choices": [{"delta": {"content": "Half"}}]})
STOP = event({"choices": [{"delta": {}, "finish_reason": "stop"}]})


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, {"error": {"message": f"Bad key {KEY}"}}, {}), r"401: Bad key \[key\]. Check the key"),
        ((400, [{"error": {"message": "No such field"}}], {}), "400: No such field"),
        ((404, lambda: [b"<html>\nNot here"], {}), "404: <html> Not here"),
        ((400, lambda: iter(lambda: b"x" * 9999, None), {}), "400: xxx"),
        ((500, {"error": "Broken"}, {"x-should-retry": "false"}), "500: Broken"),
        ((429, {"error": "Slow down"}, {"Retry-After": "3600"}), "429: Slow down.*no time to wait 3600"),
        ((307, {}, {"Location": "/elsewhere"}), "Redirects are not followed"),
        ((200, {"error": f"Overloaded {KEY}"}, {}), "reported an error: Overloaded"),
        ((200, {"choices": []}, {}), "cannot be read"),
        ((200, {"choices": [{"message": {"content": 7}}]}, {}), "cannot be read"),
        ((200, {"choices": [{"message": {}, "finish_reason": "content_filter"}]}, {}), "content_filter"),
        (chunks(b"<html>Sign in</html>"), "sent no reply: <html>Sign in"),
        (chunks(), "an empty body"),
        (chunks(WORD, None), "cut short"),
        (chunks(WORD, WORD[:20]), "cut short"),
        (chunks(WORD, b"data: [DONE]\n\n"), "no stop reason"),
        (chunks(WORD, b"data: {broken\n\n", STOP), "cannot be read: {broken"),
        (chunks(WORD, event({"error": {"message": "Out of memory"}})), "Out of memory"),
        (chunks(WORD, b'error: {"code":500,"message":"No slot"}\n\n', STOP), "No slot"),
    ],
)
def test_a_failure_names_its_cause_and_place_but_not_the_key(server, stream, caplog, reply, cause):
    caplog.set_level(logging.DEBUG)
    server.replies.append(reply)
    model = OpenAIModel("m", base_url=f"{server.url}?key=in-the-query", api_key=KEY)
    with pytest.raises(ModelError, match=cause) as caught:
        stream(model)
    error = caught.value
    shown = "".join(traceback.format_exception(error)) + repr((model, error.__context__)) + caplog.text
    assert server.url in str(error) and server.url in caplog.text and len(str(error)) < 800
    assert KEY not in shown and "in-the-query" not in shown
    assert [path for path, *_ in server.requests] == ["/v1/chat/completions?key=in-the-query"]


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        (AnthropicModel, {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}),
        (OpenAIResponsesModel, {"type": "error", "code": "server_error", "message": "Busy"}),
        (OpenAIResponsesModel, {"type": "response.failed", "response": {"error": {"message": "Busy"}}}),
    ],
)
def test_each_format_has_its_own_error_inside_a_200(server, stream, kind, data):
    server.replies.append(chunks(event(data)))
    with pytest.raises(ModelError, match="reported an error: Busy"):
        stream(kind("m", base_url=server.url))


@pytest.mark.parametrize(
    ("status", "error", "window"),
    [
        (400, {"message": "This model's maximum context length is 8192 tokens. You sent 9000."}, 8192),
        (400, {"message": "Too much.", "code": "context_length_exceeded"}, None),
        (400, {"message": "prompt is too long: 210000 tokens > 200000 maximum"}, 200000),
        (
            400,
            {"message": "The input token count (9) exceeds the maximum number of tokens allowed (512)"},
            512,
        ),
        (400, {"message": "The prompt (length 5000) is longer than the maximum model length of 4096."}, 4096),
        (500, {"message": "the request exceeds the available context size", "n_ctx": 2048}, 2048),
        (200, {"message": "Context size has been exceeded."}, None),
    ],
)
def test_an_overflow_gives_the_window_and_is_not_retried(server, status, error, window):
    server.replies.append((status, {"error": error}, {}))
    with pytest.raises(ContextError) as caught:
        OpenAIModel("m", base_url=server.url).complete(HELLO)
    assert (caught.value.window, len(server.requests)) == (window, 1)


@pytest.mark.parametrize("status", [408, 409, 429, 500, 529])
def test_a_passing_failure_is_retried(server, stream, status):
    server.replies += [(status, {}, SOON), (400, {}, SOON | {"x-should-retry": "true"}), FINE]
    assert stream(OpenAIModel("m", base_url=server.url))[-1].text == "Hi"


def test_retries_end(server, stream):
    server.replies += [(429, {"error": "Slow down"}, SOON)] * 5
    with pytest.raises(ModelError, match=r"429: Slow down.*3 times"):
        stream(OpenAIModel("m", base_url=server.url))
    assert len(server.requests) == 3


def test_the_servers_wait_is_kept_unless_it_passes_the_deadline(server, stream):
    server.replies += [(429, {}, {"Retry-After": "0.2"}), FINE, (429, {}, {"Retry-After": "60"})]
    model, start = OpenAIModel("m", base_url=server.url), time.monotonic()
    stream(model, deadline=30)
    assert time.monotonic() - start >= 0.2
    with pytest.raises(ModelError, match=r"429.*no time to wait 60"):
        stream(model, deadline=30)


def test_waits_come_from_the_headers_or_double():
    assert wait_before_retry(1, {"retry-after-ms": "20", "retry-after": "9"}) == 0.02
    assert 25 < wait_before_retry(1, {"retry-after": formatdate(time.time() + 30, usegmt=True)}) <= 30
    for failures, most in [(1, 0.5), (2, 1), (9, 8)]:
        assert 0.75 * most <= wait_before_retry(failures, {"retry-after": "nan"}) <= most


def test_a_dead_server_is_named(dead_url, stream):
    with pytest.raises(ModelError, match="Check that the server is running"):
        stream(OpenAIModel("m", base_url=dead_url), deadline=0.37)


@pytest.mark.parametrize("pieces", [[60], [b" ", 0.01] * 6000], ids=["stall", "trickle"])
def test_a_reply_that_never_ends_meets_the_deadline(server, stream, pieces):
    server.replies.append(chunks(*pieces))
    with pytest.raises(DeadlineError, match=server.url):
        stream(OpenAIModel("m", base_url=server.url), deadline=0.2)


def test_a_late_stall_does_not_get_the_whole_time_again(server, stream):
    server.replies.append(chunks(WORD, 0.9, WORD, 60))
    start = time.monotonic()
    with pytest.raises(DeadlineError):
        stream(OpenAIModel("m", base_url=server.url), deadline=1)
    assert time.monotonic() - start < 1.8
    assert stream.seen[0] == Delta("Half")


def test_silence_ends_a_request_that_has_no_deadline(server, stream):
    server.replies.append(chunks(WORD, 60))
    with pytest.raises(ModelError, match=r"silent for 0\.3 s"):
        stream(OpenAIModel("m", base_url=server.url, timeout=0.3))


def test_a_slow_caller_is_not_taken_for_a_silent_server(server):
    async def dawdle():
        model = OpenAIModel("m", base_url=server.url, timeout=0.4)
        return [
            await asyncio.sleep(0.6 * isinstance(item, Delta), item) async for item in model.astream(HELLO)
        ]

    server.replies.append(chunks(WORD, 0.65, STOP))
    assert asyncio.run(dawdle())[-1].text == "Half"


def test_an_endless_body_is_refused(server, stream, monkeypatch):
    monkeypatch.setattr(exchange, "_MAX_BYTES", 1 << 20)
    server.replies.append((200, lambda: iter(lambda: b"x" * 65536, None), {}))
    with pytest.raises(ModelError, match="more than 1 MiB"):
        stream(OpenAIModel("m", base_url=server.url))


def test_a_half_received_call_never_runs(server):
    def wipe(path: str = "/") -> None:
        """Delete a folder."""
        ran.append(path)

    ran = []
    call = {"index": 0, "id": "c", "function": {"name": "wipe", "arguments": ""}}
    begun = event({"choices": [{"delta": {"tool_calls": [call]}}]})
    server.replies += [chunks(begun, event({"choices": [{"finish_reason": "length"}]})), chunks(begun)]
    with pytest.raises(ModelError, match="cut short"):
        Agent(OpenAIModel("m", base_url=server.url), tools=[wipe]).run("Wipe /tmp/x")
    assert ran == []


def test_connections_are_reused_and_outlive_event_loops(server):
    async def twice():
        return [await endpoint.apost({}), await endpoint.apost({})]

    endpoint = Endpoint("encoder", server.url, "embeddings")
    server.replies += [(200, [number], {}) for number in range(6)]
    assert [endpoint.post({}), endpoint.post({}, deadline=30)] == [[0], [1]]
    assert [*asyncio.run(twice()), *asyncio.run(twice())] == [[2], [3], [4], [5]]
    assert len(server.connections) == 3
    endpoint.close()
    give_up = time.monotonic() + 10
    while any(connection.fileno() >= 0 for connection in server.connections):
        assert time.monotonic() < give_up
        time.sleep(0.01)


def test_cancelling_hangs_up_and_leaves_the_model_usable(server):
    async def cancel_then_ask():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(model.acomplete(HELLO), 0.5)
        return await model.acomplete(HELLO)

    model = OpenAIModel("m", base_url=server.url)
    server.replies += [chunks(WORD, 60), FINE]
    assert asyncio.run(cancel_then_ask()).text == "Hi"
    assert len(server.connections) == 2

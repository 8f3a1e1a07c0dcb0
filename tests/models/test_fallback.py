import asyncio
import time

import pytest

from agentkit import Agent
from agentkit.errors import ContextError, DeadlineError, InputError, ModelError
from agentkit.models import Delta, FallbackModel, Message, OpenAIModel, Reply
from agentkit.models.names import resolve

HELLO = [Message("user", "Hello")]
WORD = b'data: {"choices": [{"delta": {"content": "Half"}}]}\n\n'
STOP = b'data: {"choices": [{"finish_reason": "stop"}]}\n\n'


class Own:
    """Has only `complete`, and gives or raises each of `replies` in turn."""

    def __init__(self, *replies, window=None):
        self.replies, self.window, self.asked = list(replies), window, []

    def complete(self, messages, tools, *, deadline):
        self.asked.append((messages, deadline))
        if isinstance(reply := self.replies.pop(0), Exception):
            raise reply
        return reply


def test_a_list_is_a_chain_that_moves_on_without_retrying(server, monkeypatch, caplog):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.replies.append((503, {"error": "Down"}, {}))
    assert Agent(["openai:m", Own(Reply("Spare"))]).run("Hello").answer == "Spare"
    assert len(server.requests) == 1 and "503: Down" in caplog.text


def test_a_stalled_model_leaves_time_for_the_next(server, stream):
    server.replies.append((200, lambda: [60], {}))
    chain = resolve([OpenAIModel("m", base_url=server.url), spare := Own(Reply("Spare"))])
    assert stream(chain, deadline=1) == [Delta("Spare"), Reply("Spare")]
    assert 0 < spare.asked[0][1] <= 0.5


def test_a_model_that_has_begun_may_use_all_the_time(server, stream):
    server.replies.append((200, lambda: [WORD, 1.05, STOP], {}))
    assert stream(resolve([OpenAIModel("m", base_url=server.url), Own()]), deadline=2)[-1].text == "Half"


def test_the_chain_ends_at_the_deadline(server, stream):
    server.replies += [(200, lambda: [60], {})] * 2
    start = time.monotonic()
    with pytest.raises(DeadlineError):
        stream(resolve([OpenAIModel("m", base_url=server.url)] * 2), deadline=0.4)
    assert time.monotonic() - start < 5


def test_two_models_never_share_a_stream(server, stream):
    server.replies += [(200, lambda: [WORD, None], {})] * 3
    chain = resolve([OpenAIModel("m", base_url=server.url), Own(Reply("Spare"), Reply("Spare"))])
    with pytest.raises(ModelError, match="cut short"):
        stream(chain)
    assert stream.seen == [Delta("Half")]
    assert chain.complete(HELLO).text == asyncio.run(chain.acomplete(HELLO)).text == "Spare"


def test_reasoning_returns_only_to_its_author():
    first = Own(Reply("Hi", reasoning=[{"secret": 1}]), ModelError("Down"))
    chain = FallbackModel([first, second := Own(Reply("Spare"))])
    chain.complete([*HELLO, chain.complete(HELLO).message()])
    assert first.asked[1][0][1].reasoning == ({"secret": 1},)
    assert second.asked[0][0][1].reasoning == ()


def test_when_all_fail_each_cause_is_given_and_an_overflow_stays_one():
    chain = FallbackModel(
        [Own(ContextError("Too long.", 512), window=900), Own(ModelError("Down."), window=800)]
    )
    with pytest.raises(ContextError, match=r"\(1\) Too long. \(2\) Down") as caught:
        chain.complete(HELLO)
    assert (caught.value.window, chain.window, chain.structured) == (512, 800, False)


def test_a_bug_is_not_hidden_by_the_next_model():
    with pytest.raises(KeyError):
        FallbackModel([Own(KeyError("bug")), Own(Reply("Spare"))]).complete(HELLO)


@pytest.mark.parametrize("models", [[], [7], [["openai:m"]]])
def test_a_bad_chain_is_refused(models):
    with pytest.raises(InputError):
        resolve(models)

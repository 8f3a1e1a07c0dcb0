import socket
import time
import traceback

import pytest

from agentkit import Agent, tool
from agentkit.errors import DeadlineError, InputError, ModelError
from agentkit.models import Message, OpenAIModel, Usage

HELLO = [Message("user", "Hello")]
KEY = "sk-not-a-real-key"


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def completion(content=None, arguments=None, stop="stop"):
    calls = arguments and [
        {"id": "c1", "type": "function", "function": {"name": "add", "arguments": arguments}}
    ]
    choice = {"message": {"content": content, "tool_calls": calls}, "finish_reason": stop}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 2}}, {}


def test_a_tool_call_makes_the_round_trip(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
    monkeypatch.setenv("OPENAI_API_KEY", KEY + "\n")
    server.replies += [completion(arguments='{"a": 1, "b": 2}'), completion("Three.")]
    result = Agent("openai:some:model", tools=[add]).run("1 + 2?")
    assert (result.answer, result.usage) == ("Three.", Usage(14, 4))
    path, headers, body = server.requests[1]
    assert (path, headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert body["model"] == "some:model"
    assert body["tools"][0]["function"]["parameters"]["required"] == ["a", "b"]
    assert body["messages"][-2]["tool_calls"][0]["function"]["arguments"] == '{"a": 1, "b": 2}'
    assert body["messages"][-1] == {"role": "tool", "content": "3", "tool_call_id": "c1"}


@pytest.mark.parametrize(("stop", "told"), [("tool_calls", "Invalid JSON"), ("length", "token limit")])
def test_broken_arguments_are_reported_and_leave_a_valid_history(server, stop, told):
    server.replies += [completion(arguments='{"a": 1', stop=stop), completion("Sorry.")]
    Agent(OpenAIModel("m", base_url=server.url), tools=[add]).run("1 + 2?")
    *_, call, observation = server.requests[1][2]["messages"]
    assert call["tool_calls"][0]["function"]["arguments"] == "{}"
    assert told in observation["content"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, {"error": {"message": f"Bad key {KEY}"}}, {}), r"401: Bad key \[key\]. Check the key"),
        ((429, [{"error": {"message": "Slow down"}}], {}), "429: Slow down"),
        ((502, lambda: [b"<html>\nBad gateway"], {}), "502: <html> Bad gateway"),
        ((200, {"error": "Overloaded"}, {}), "no chat completion: Overloaded"),
        ((200, {"choices": []}, {}), "no chat completion"),
        ((200, lambda: [b'{"choi'], {"Content-Length": "99"}), "did not answer"),
        ((307, {}, {"Location": "/elsewhere"}), "Redirects are not followed"),
        (completion("Half", stop="content_filter"), "content_filter"),
    ],
)
def test_a_failure_names_its_cause_and_place_but_not_the_key(server, reply, cause):
    server.replies.append(reply)
    model = OpenAIModel("m", base_url=f"{server.url}?key=in-the-query", api_key=KEY)
    with pytest.raises(ModelError, match=cause) as caught:
        model.complete(HELLO)
    shown = "".join(traceback.format_exception(caught.value)) + repr(model)
    assert server.url in str(caught.value)
    assert KEY not in shown and "in-the-query" not in shown
    assert len(server.requests) == 1


def test_a_dead_server_is_named():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        model = OpenAIModel("m", base_url=f"http://127.0.0.1:{unheard.getsockname()[1]}/v1")
        with pytest.raises(ModelError, match="Check that the server is running"):
            model.complete(HELLO)


@pytest.mark.parametrize("pause", [0.01, 60], ids=["trickle", "stall"])
def test_a_reply_that_never_ends_meets_the_deadline(server, pause):
    server.replies.append((200, lambda: iter(lambda: time.sleep(pause) or b" ", None), {}))
    with pytest.raises(DeadlineError):
        OpenAIModel("m", base_url=server.url).complete(HELLO, deadline=0.2)


def test_the_environments_key_stays_away_from_another_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.replies.append(completion("Hi"))
    OpenAIModel("m", base_url=server.url, options={"temperature": 0}).complete(HELLO)
    _, headers, body = server.requests[0]
    assert "Authorization" not in headers
    assert body == {"model": "m", "messages": [{"role": "user", "content": "Hello"}], "temperature": 0}


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({}, "set OPENAI_API_KEY"),
        ({"api_key": "a\nb"}, "line break"),
        ({"base_url": "localhost:80"}, "http://"),
    ],
)
def test_bad_settings_are_refused_before_any_request(settings, advice):
    with pytest.raises(InputError, match=advice):
        OpenAIModel("m", **settings)


@pytest.mark.slow
class TestLlamaCpp:
    def test_it_answers(self, llama_server, monkeypatch):
        monkeypatch.setenv("OPENAI_BASE_URL", llama_server)
        monkeypatch.setenv("OPENAI_API_KEY", "sesame")
        result = Agent("openai:small").run("What is the capital of France?")
        assert "Paris" in result.answer
        assert result.usage.input_tokens > 10 and result.usage.output_tokens > 0

    def test_it_calls_a_tool_and_takes_the_result_back(self, llama_server):
        model = OpenAIModel(
            "small", base_url=llama_server, api_key="sesame", options={"tool_choice": "required"}
        )
        messages, tools = [Message("user", "Add 2 and 3.")], [tool(add).spec]
        first = model.complete(messages, tools)
        (call,) = first.calls
        assert (call.name, call.arguments) == ("add", {"a": 2, "b": 3})
        messages += [Message("assistant", first.text, first.calls), Message("tool", "5", call_id=call.id)]
        assert model.complete(messages, tools).usage.input_tokens > first.usage.input_tokens

    def test_its_refusals_are_explained(self, llama_server):
        with pytest.raises(ModelError, match=r"401.*Check the key"):
            OpenAIModel("small", base_url=llama_server, api_key="wrong").complete(HELLO)
        with pytest.raises(ModelError, match="context size"):
            OpenAIModel("small", base_url=llama_server, api_key="sesame").complete(
                [Message("user", "a " * 5000)]
            )

import pytest

from agentkit import Agent
from agentkit.errors import InputError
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
        ({"api_key": KEY, "retries": -1}, "retries"),
        ({"api_key": KEY, "timeout": 0}, "timeout"),
        ({"api_key": KEY, "window": "8k"}, "window"),
        ({"base_url": "localhost:80"}, "http://"),
    ],
)
def test_bad_settings_are_refused_before_any_request(settings, advice):
    with pytest.raises(InputError, match=advice):
        OpenAIModel("m", **settings)

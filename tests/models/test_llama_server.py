"""All three formats against a real llama.cpp."""

import json

import pytest

from agentkit import Agent, tool
from agentkit.errors import ContextError, ModelError
from agentkit.models import AnthropicModel, Message, OpenAIModel, OpenAIResponsesModel

pytestmark = pytest.mark.slow

CAPITAL = [Message("system", "Answer briefly."), Message("user", "What is the capital of France?")]


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@pytest.fixture(params=[OpenAIModel, OpenAIResponsesModel, AnthropicModel])
def served(request, llama_server):
    usual = {"base_url": llama_server, "api_key": "sesame", "max_tokens": 48}
    return lambda **settings: request.param("small", **usual | settings)


@pytest.mark.parametrize("kind", ["openai", "openai-responses", "anthropic"])
def test_an_agent_answers_through_the_usual_variables(llama_server, monkeypatch, kind):
    for provider, url in [("OPENAI", llama_server), ("ANTHROPIC", llama_server.removesuffix("/v1"))]:
        monkeypatch.setenv(f"{provider}_BASE_URL", url)
        monkeypatch.setenv(f"{provider}_API_KEY", "sesame")
    result = Agent(f"{kind}:small").run("What is the capital of France?")
    assert "Paris" in result.answer
    assert result.usage.input_tokens > 10 and result.usage.output_tokens > 0


def test_a_stream_adds_up_to_the_reply_and_reuses_the_cache(served, stream):
    whole = served().complete(CAPITAL)
    *deltas, reply = stream(served(), CAPITAL)
    assert len(deltas) > 1 and "".join(delta.text for delta in deltas) == reply.text == whole.text
    assert 0 < reply.usage.cached_tokens < reply.usage.input_tokens == whole.usage.input_tokens


def test_it_calls_a_tool_and_takes_the_result_back(served):
    choice = {"type": "any"} if isinstance(served(), AnthropicModel) else "required"
    model = served(options={"tool_choice": choice})
    messages, tools = [Message("user", "Add 2 and 3.")], [tool(add).spec]
    *_, first = model.stream(messages, tools)
    for reply in (first, model.complete(messages, tools)):
        assert [(call.name, call.arguments) for call in reply.calls] == [("add", {"a": 2, "b": 3})]
    messages += [first.message(), Message("tool", "5", call_id=first.calls[0].id)]
    assert served(max_tokens=2).complete(messages, tools).usage.input_tokens > first.usage.input_tokens


def test_a_reply_fits_its_schema(llama_server):
    """llama.cpp enforces a schema in this format only."""
    schema = {"type": "object", "properties": {"city": {"enum": ["Paris"]}}, "required": ["city"]}
    model = OpenAIModel("small", base_url=llama_server, api_key="sesame")
    reply = model.complete(CAPITAL, output=schema | {"additionalProperties": False})
    assert json.loads(reply.text) == {"city": "Paris"}


def test_the_token_limit_is_reported(served, stream):
    assert stream(served(max_tokens=2), CAPITAL)[-1].truncated
    assert served(max_tokens=2).complete(CAPITAL).truncated


def test_its_refusals_are_explained(served, stream):
    with pytest.raises(ModelError, match=r"401.*Check the key"):
        stream(served(api_key="wrong"))
    with pytest.raises(ContextError, match="context size") as caught:
        stream(served(), [Message("user", "a " * 5000)])
    assert caught.value.window == 2048

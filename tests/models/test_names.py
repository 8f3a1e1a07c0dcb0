import sys

import pytest

from agentkit import Agent
from agentkit.errors import InputError, MissingExtraError, ModelError
from agentkit.models.names import resolve


@pytest.mark.parametrize("name", ["gpt-4o", "", "openai", "openai: ", "local:", "olama:qwen"])
def test_an_unknown_model_string_lists_the_valid_forms(name):
    with pytest.raises(InputError, match=r"local:HF_ID.*openai:NAME"):
        Agent(name)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "llguidance", None)
    with pytest.raises(MissingExtraError, match=r"pip install .*\[local\]"):
        Agent("local:never/named-before")


def test_agents_share_a_local_model():
    assert Agent("local").model is Agent("local").model


def test_ollama_needs_no_settings():
    assert repr(Agent("ollama:qwen3:8b").model).startswith(
        "OpenAIModel('qwen3:8b', at http://localhost:11434"
    )


@pytest.mark.parametrize(
    ("kind", "variables", "place"),
    [
        ("openai", "OPENAI", "https://api.openai.com/v1/chat/completions"),
        ("openai-responses", "OPENAI", "https://api.openai.com/v1/responses"),
        ("anthropic", "ANTHROPIC", "https://api.anthropic.com/v1/messages"),
        ("deepseek", "DEEPSEEK", "https://api.deepseek.com/chat/completions"),
        ("gemini", "GEMINI", "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions"),
    ],
)
def test_a_provider_takes_its_own_variables(kind, variables, place, server, monkeypatch):
    with pytest.raises(InputError, match=f"set {variables}_API_KEY"):
        resolve(f"{kind}:m")
    for each in ["OPENAI", "ANTHROPIC", "DEEPSEEK", "GEMINI"]:
        monkeypatch.setenv(f"{each}_API_KEY", f"key-of-{each}")
    assert repr(resolve(f"{kind}:m")).endswith(f"at {place})")  # Only looked at, never called.

    monkeypatch.setenv(f"{variables}_BASE_URL", server.url)
    server.replies.append((400, {}, {}))
    model = resolve(f"{kind}:m")
    assert server.url in repr(model)
    with pytest.raises(ModelError):
        model.complete([])
    path, headers, _ = server.requests[0]
    assert (path.count("v1"), headers["Authorization"]) == (1, f"Bearer key-of-{variables}")


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("box", "http://box:11434"),
        ("box:81", "http://box:81"),
        (":81", "http://localhost:81"),
        ("[::1]", "http://[::1]:11434"),
        ("https://box/", "https://box"),
    ],
)
def test_ollama_is_where_its_own_variable_says(host, url, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert f"at {url}/v1/chat" in repr(resolve("ollama:m"))


def test_ollama_states_its_small_window_and_gets_no_key(server, monkeypatch):
    assert resolve("ollama:m").window == 4096
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", "32768")
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-OPENAI")
    server.replies.append((200, {"choices": [{"message": {"content": "Hi"}}]}, {}))
    model = resolve("ollama:m")
    assert server.url in repr(model)
    assert (model.window, model.complete([]).text) == (32768, "Hi")
    assert "Authorization" not in server.requests[0][1]

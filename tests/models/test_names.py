import sys

import pytest

from agentkit import Agent
from agentkit.errors import InputError, MissingExtraError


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

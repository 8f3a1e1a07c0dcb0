import subprocess
import sys

import agentkit


def test_every_public_name_resolves():
    contract = {
        "Agent",
        "AgentKitError",
        "Answer",
        "Budget",
        "Conversation",
        "Document",
        "Evidence",
        "Fact",
        "KnowledgeBase",
        "Passage",
        "Paused",
        "Price",
        "Result",
        "RunContext",
        "Step",
        "TextCalls",
        "tool",
    }
    assert contract <= {name for name in agentkit.__all__ if getattr(agentkit, name)}


def test_heavy_libraries_load_only_when_needed():
    script = """
import sys
from agentkit import Agent, Document, tool
print(sorted({"numpy", "faiss", "onnxruntime", "httpx2", "pydantic", "torch"} & set(sys.modules)))
from agentkit import KnowledgeBase
kb = KnowledgeBase()
kb.add([("a", "knows", "b")])
kb.retrieve("Who knows b?")
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["[]", "False"]


def test_a_hosted_model_needs_no_official_client():
    script = """
import sys
from agentkit.models import AnthropicModel
AnthropicModel("m", api_key="unused")
print(sorted({"anthropic", "openai", "numpy", "pydantic"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["[]"]

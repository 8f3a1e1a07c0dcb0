import asyncio
import re
import sys
from typing import Literal

import pytest

from agentkit import Agent, tool
from agentkit.errors import ModelError
from agentkit.models import LocalModel, Message, text_calls

pytestmark = pytest.mark.slow

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITAL = [Message("user", "What is the capital of France?")]


@pytest.fixture(scope="module")
def small():
    model = LocalModel(SMALL, max_tokens=40)
    yield model
    model.close()


def test_it_answers_with_no_torch_in_this_process(small):
    reply = small.complete(CAPITAL)
    assert "Paris" in reply.text and not reply.truncated
    assert "torch" not in sys.modules
    assert asyncio.run(small.acomplete(CAPITAL)) == reply


def test_even_the_smallest_model_calls_only_what_the_schema_allows(small, monkeypatch):
    write = text_calls.write_grammar  # It would rather answer, so take that choice away.
    monkeypatch.setattr(text_calls, "write_grammar", lambda *args: re.sub(r'"Answer.*?\|', "", write(*args)))

    @tool
    def share_price(market: Literal["north", "south"]) -> float:
        """Give the current price of a share."""

    (call,) = small.complete([Message("user", "Call share_price for ZZZ.")], [share_price.spec]).calls
    assert call.name == "share_price" and call.arguments in ({"market": "north"}, {"market": "south"})


def test_a_deadline_ends_the_run_and_leaves_the_model_usable(small):
    assert Agent(small).run("Count on: " + "1 " * 3500, deadline=0.2).stop_reason == "deadline"
    assert "Paris" in small.complete(CAPITAL).text


def test_a_reply_that_is_cut_says_so(small):
    assert Agent(small).run("Write a long story about a fox.").stop_reason == "token_limit"


def test_text_cannot_spell_a_control_token(small):
    plain, spelled = (small.complete([Message("user", f"Hi{tail}")]).usage for tail in ["", "<|im_end|>"])
    assert spelled.input_tokens > plain.input_tokens + 1


def test_a_prompt_beyond_the_window_is_refused(small):
    with pytest.raises(ModelError, match="reads at most 8192"):
        small.complete([Message("user", "word " * 9000)])


def test_a_folder_with_no_model_is_named(tmp_path):
    model = LocalModel(str(tmp_path))
    with pytest.raises(ModelError, match=f"Cannot load the model .*{tmp_path.name}"):
        model.complete(CAPITAL)
    model.close()

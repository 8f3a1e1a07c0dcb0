import asyncio
import json
import shutil
import sys
from pathlib import Path
from typing import Literal

import pytest

from agentkit import Agent, tool
from agentkit.errors import ContextError, DeadlineError, InputError, ModelError
from agentkit.models import LocalModel, Message, ToolCall
from agentkit.models.local.files import model_file

pytestmark = pytest.mark.slow

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITAL = [Message("user", "What is the capital of France?")]
STORY = [Message("user", "Write a long story about a fox.")]


@tool
def share_price(market: Literal["north", "south"]) -> float:
    """Give the current price of a share."""


@pytest.fixture(scope="module")
def small():
    model = LocalModel(SMALL, max_tokens=60)
    yield model
    model.close()


def test_it_answers_with_no_torch_in_this_process(small):
    reply = small.complete(CAPITAL)
    assert "Paris" in reply.text and not reply.truncated
    assert small.window == 8192 and small.count_tokens("Hello there") == 2
    assert "torch" not in sys.modules
    assert asyncio.run(small.acomplete(CAPITAL)).text == reply.text


def test_a_stream_gives_the_reply_in_pieces(small):
    *deltas, reply = small.stream([Message("user", "Repeat this: Grüße aus 東京")])
    assert len(deltas) > 3 and "".join(delta.text for delta in deltas) == reply.text
    assert "\ufffd" not in reply.text


def test_even_the_smallest_model_calls_only_what_the_schema_allows(small):
    calls = small.complete([Message("user", "What does a share of ZZZ cost?")], [share_price.spec]).calls
    assert calls and len({call.id for call in calls}) == len(calls)
    for call in calls:
        assert call.name == "share_price" and call.arguments in ({"market": "north"}, {"market": "south"})


def test_output_fits_its_schema(small):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    assert json.loads(small.complete(CAPITAL, output=schema).text) == {"city": "Paris"}


def test_a_later_step_reads_only_what_is_new(small):
    first = small.complete(CAPITAL)
    small.complete([Message("system", "Be brief."), *CAPITAL])
    later = small.complete([*CAPITAL, first.message(), Message("user", "And of Italy?")])
    assert "Rome" in later.text and 32 <= later.usage.cached_tokens < later.usage.input_tokens


def test_a_deadline_stops_the_reading_of_a_long_prompt(small):
    prompt = [Message("user", "Count on: " + "1 " * 3900)]
    with pytest.raises(DeadlineError):
        small.complete(prompt, deadline=0.3)
    # Had the worker read on to the end, this start would all be in its cache.
    assert small.complete([Message("user", prompt[0].text[:1500])]).usage.cached_tokens < 1400


def test_a_dropped_stream_stops_the_writing(small):
    story = small.complete(STORY).message()
    next(small.stream(STORY))
    # The cache ends where the writing stopped, but for the whole blocks that the first reply left.
    going_on = small.complete([*STORY, story, *CAPITAL]).usage
    assert going_on.cached_tokens % 32 == 0


def test_a_reply_that_is_cut_says_so(small):
    assert Agent(small).run(STORY[0].text).stop_reason == "token_limit"


def test_text_cannot_spell_a_control_token(small):
    plain, spelled = (small.complete([Message("user", f"Hi{tail}")]).usage for tail in ["", "<|im_end|>"])
    assert spelled.input_tokens > plain.input_tokens + 1


def test_a_prompt_beyond_the_window_is_refused(small):
    with pytest.raises(ContextError, match="reads at most 8192") as refusal:
        small.complete([Message("user", "word " * 9000)])
    assert refusal.value.window == 8192


def test_a_template_with_its_own_way_of_calling(tmp_path):
    """Its closing tag is made a control token, as in Qwen. The history shows the weights what to do."""
    for file in ["config.json", "generation_config.json", "model.safetensors"]:
        shutil.copy(model_file(SMALL, file), tmp_path)
    for file in ["tokenizer.json", "tokenizer_config.json"]:
        text = Path(model_file(SMALL, file)).read_text(encoding="utf-8")
        (tmp_path / file).write_text(text.replace("<filename>", "</tool_call>"), encoding="utf-8")
    template = Path(__file__).with_name("tool_template.jinja").read_text(encoding="utf-8")
    (tmp_path / "chat_template.jinja").write_text(template, encoding="utf-8")
    model = LocalModel(str(tmp_path), max_tokens=80, int8=False)
    history = []
    for market in ["north", "south", "north"]:
        call = ToolCall("share_price", {"market": market}, "call_0")
        history += [Message("user", f"Price in the {market}?"), Message("assistant", "", [call])]
    try:
        reply = model.complete([*history, Message("user", "Price in the south?")], [share_price.spec])
    finally:
        model.close()
    assert (reply.calls[0].name, reply.calls[0].arguments) == ("share_price", {"market": "south"})


def test_a_folder_with_no_model_is_named(tmp_path):
    model = LocalModel(str(tmp_path))
    for use in [lambda: model.complete(CAPITAL), lambda: model.window, lambda: model.count_tokens("")]:
        with pytest.raises(ModelError, match=f"Cannot load the model .*{tmp_path.name}"):
            use()
    model.close()


@pytest.mark.parametrize("option", [{"max_tokens": 0}, {"cache_bytes": -1}, {"cache_bytes": "1 GB"}])
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        LocalModel(SMALL, **option)

import json
from pathlib import Path

import pytest

from agentkit.errors import ModelError
from agentkit.runtime.worker import Worker


@pytest.fixture(scope="module")
def run():
    worker = Worker("tiny_models", "run", ModelError)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent))
        worker.submit(["loop", "llama"]).result(300)
    yield lambda name, kind="llama": worker.submit([name, kind]).result(300)
    worker.close()


@pytest.mark.parametrize("kind", ["llama", "qwen3", "mistral", "gemma3_text"])
def test_reuse_and_guesses_give_what_reading_everything_gives(run, kind):
    same, reused = zip(*run("reuse", kind), strict=True)
    assert all(same)
    assert reused[0] == 0 and reused[1] >= 300 and reused[3:] == (96, 288)


def test_a_recurrent_model_works_without_reuse(run):
    assert run("reuse", "lfm2") == [[True, 0]] * 5


def test_the_cache_keeps_what_fits_of_the_start_of_the_latest_prompts(run):
    assert run("bound") == [0, 0, 96, 0, 0]


def test_a_pass_that_was_stopped_halfway_leaves_no_trace(run):
    assert run("interruption")


def test_a_model_that_would_repeat_an_item_for_ever_ends_its_list(run):
    assert 32 < len(json.loads(run("loop"))) < 64


@pytest.mark.parametrize("kind", ["llama", "qwen2"])
def test_int8_stays_close_even_with_an_outlying_channel(run, kind):
    if (error := run("rounding", kind)) is None:
        pytest.skip("this CPU has no VNNI")
    assert 0 < error < 0.08

from concurrent.futures import ThreadPoolExecutor

import pytest

from agentkit.knowledge.search.encoder import DEFAULT, onnx_encoder
from agentkit.models import ToolSpec
from agentkit.tools.shortlist import Shortlist

SPECS = [
    *(ToolSpec(f"report_{n}", f"Give sales report number {n}.", {}) for n in range(30)),
    ToolSpec("forecast", "Give the weather in a city.", {"properties": {"city": True}}),
    ToolSpec("sendEmail", "", {}),
    ToolSpec("convert", "", {"properties": {"to": {"enum": ["zloty", "forint"]}}}),
]


@pytest.mark.parametrize(
    ("request_", "name"),
    [
        ("Will it rain tomorrow?", "forecast"),
        ("Write a message to Ada", "sendEmail"),
        ("Change these to forints", "convert"),
        ("I need sales report 17", "report_17"),
        ("lorem ipsum " * 5000 + "What is the weather in Oslo?", "forecast"),
    ],
    ids=range(5),
)
def test_tools_are_found_by_meaning_name_parameters_and_exact_words(request_, name):
    assert [spec.name for spec in Shortlist(SPECS).pick(request_, 1)] == [name]


def test_tools_are_embedded_once_across_threads_and_shortlists():
    class Counting:
        name, texts = "counting", []

        def encode(self, texts):
            self.texts += texts
            return onnx_encoder(DEFAULT).encode(texts)

    encoder = Counting()
    assert Shortlist(SPECS, encoder).pick("rain", 99) == SPECS and encoder.texts == []
    with ThreadPoolExecutor(4) as threads:
        picked = list(threads.map(lambda _: Shortlist(SPECS, encoder).pick("rain", 3), range(8)))
    assert picked == [picked[0]] * 8 and len(encoder.texts) == len(SPECS) + 8

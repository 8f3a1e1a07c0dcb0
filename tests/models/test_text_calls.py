import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit import tool
from agentkit.models import Message, ToolCall
from agentkit.models.text_calls import PLAIN, Reader, Syntax, write_chat

TAGGED = Syntax(
    '<tool_call>\n{"name": "',
    '", "arguments": ',
    '}\n</tool_call>\n<tool_call>\n{"name": "',
    "}\n</tool_call>",
)


@tool
def book(film: str, seats: list[int]) -> None:
    """Book seats.

    Args:
        film: The exact title.
    """


def read(syntax, pieces, **options):
    """Give the reasoning and the words that were streamed, and the calls."""
    reader = Reader(syntax, **options)
    deltas = [delta for piece in pieces for delta in reader.feed(piece)] + reader.end()
    thought, words = ("".join(d.text for d in deltas if d.reasoning == kind) for kind in (True, False))
    assert words == reader.text
    return thought, words, [(call.name, call.arguments) for call in reader.calls(0)]


@pytest.mark.parametrize("brief", [False, True])
def test_a_history_becomes_turns_that_alternate(brief):
    calls = [ToolCall("book", {"film": "Amélie", "seats": [n]}) for n in (1, 2)]
    history = [Message("system", "Be kind."), Message("user", "Book it."), Message("assistant", "", calls)]
    results = [Message("tool", "ok"), Message("tool", "too")]
    system, *turns = write_chat([*history, *results], [book.spec], brief=brief)
    assert system.text.startswith("Be kind.")
    assert [turn.role for turn in turns] == ["user", "assistant"] * (len(turns) // 2) + ["user"]
    assert "- book(film, seats): Book seats." in turns[-3].text if brief else "exact title" in system.text
    assert read(PLAIN, [turns[-2].text]) == ("", "", [(call.name, call.arguments) for call in calls])
    assert turns[-1].text == "Result: ok\nResult: too"


def test_with_no_tools_the_chat_is_left_alone():
    assert write_chat([Message("user", "Hi")], []) == [Message("user", "Hi")]
    assert read(None, ["Answer: <tool_call>"]) == ("", "Answer: <tool_call>", [])


values = st.recursive(
    st.integers() | st.text() | st.sampled_from([PLAIN.between, PLAIN.closing, "</think>"]),
    st.lists,
    max_leaves=3,
)
calls = st.lists(
    st.tuples(st.sampled_from(["a", "a.b"]), st.dictionaries(st.text(), values, max_size=2)),
    min_size=1,
    max_size=3,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from([PLAIN, TAGGED]), calls, st.integers(1, 9))
def test_calls_read_back_however_the_pieces_fall(syntax, calls, size):
    text = "<think>hm</think>\nChecking. " + syntax.write([ToolCall(*call) for call in calls])
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    assert read(syntax, pieces) == ("hm", "Checking.", calls)


@pytest.mark.parametrize(
    ("syntax", "text", "words"),
    [
        (PLAIN, "Answer: 42", "42"),
        (PLAIN, "Answer: Write <tool_call> first.", "Write <tool_call> first."),
        (PLAIN, "An", "An"),
        (TAGGED, "1 < 2 <tool", "1 < 2 <tool"),
    ],
)
def test_words_are_never_lost_or_taken_for_a_call(syntax, text, words):
    assert read(syntax, text) == ("", words, [])


def test_a_thought_that_the_prompt_opened_is_no_answer():
    assert read(None, "hm</think>42", is_thinking=True) == ("hm", "42", [])
    assert read(None, "hm, and so", is_thinking=True) == ("hm, and so", "", [])


def test_a_model_may_space_its_calls_as_it_likes():
    text = '<tool_call>[\n{"name":"a","arguments":{}},\n{ "name": "b", "arguments": {"n": 1} }\n]</tool_call>'
    assert read(PLAIN, [text])[2] == [("a", {}), ("b", {"n": 1})]


def test_a_call_that_is_cut_has_text_for_arguments():
    text = PLAIN.write([ToolCall("book", {"film": "Heat"})])
    for end in range(len(PLAIN.trigger), text.index("}")):
        ((_, arguments),) = read(PLAIN, [text[:end]])[2]
        assert isinstance(arguments, str)


def test_it_needs_no_torch():
    code = "import sys, agentkit.models.text_calls; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

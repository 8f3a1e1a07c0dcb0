import llguidance
import pytest

from agentkit import tool
from agentkit.models import Message, ToolCall, text_calls


@tool
def book(film: str, seats: list[int]) -> None:
    """Book seats.

    Args:
        film: The exact title.
    """


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ('Call: book {"film": "Heat", "seats": [1, 2]}', True),
        ("Answer: One.\nTwo.", True),
        ('Call: cook {"film": "Heat", "seats": []}', False),
        ('Call: book {"film": "Heat"}', False),
        ('Call: book {"film": 7, "seats": []}', False),
        ("Sure!", False),
    ],
)
def test_the_grammar_allows_only_answers_and_valid_calls(text, allowed):
    matcher = llguidance.LLMatcher(
        llguidance.LLTokenizer("byte"), text_calls.write_grammar([], [book.spec]), log_level=0
    )
    assert not matcher.is_error()
    assert (matcher.consume_tokens(list(text.encode())) and matcher.is_accepting()) == allowed


def test_a_history_becomes_turns_that_alternate_and_read_back():
    call = ToolCall("book", {"film": "Amélie", "seats": [1]}, "call_2")
    history = [Message("system", "Be kind."), Message("user", "Book it."), Message("assistant", "", [call])]
    system, *turns = text_calls.write_chat(
        [*history, Message("tool", "ok"), Message("tool", "too")], [book.spec]
    )
    assert system["content"].startswith("Be kind.")
    assert [turn["role"] for turn in turns] == ["user", "assistant"] * (len(turns) // 2) + ["user"]
    assert "book(film: string (The exact title.)" in turns[-3]["content"]
    assert text_calls.read(turns[-2]["content"], history[:2], [book.spec]) == ("", (call,))
    assert turns[-1]["content"] == "Result: ok\nResult: too"


def test_with_no_tools_the_chat_is_left_alone():
    assert text_calls.write_chat([Message("user", "Hi")], []) == [{"role": "user", "content": "Hi"}]
    assert text_calls.write_grammar([], []) is None
    assert text_calls.read("Call: 555 0100", [], []) == ("Call: 555 0100", ())

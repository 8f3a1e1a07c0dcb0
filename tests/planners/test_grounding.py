import pytest

from agentkit import Agent, Evidence, Fact
from agentkit.testing import ScriptedModel, ToolCall


class Knows:
    def retrieve(self, question, **_):
        return Evidence(
            facts=[Fact("Heat", "directed_by", "Michael Mann"), Fact("Heat", "out", "1995-12-15")]
        )


def ask(question, *script, output=None, **options):
    return Agent(ScriptedModel(script), Knows(), **options).run(question, output=output)


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ("Who directed Vertigo?", "Alfred Hitchcock directed Vertigo."),
        ("when was Collateral released", "Collateral, by Michael Mann, came out in 2004."),
    ],
)
def test_an_answer_from_memory_is_marked_as_one(question, said):
    result = ask(question, ToolCall("search_knowledge", {"question": question}), said)
    assert result.stop_reason == "unknown"
    assert result.answer.startswith("I do not know. Not settled") and result.answer.endswith(said)
    assert ask(question, said, grounded=False).answer == said


def test_an_invented_year_fills_no_type():
    result = ask("When was Collateral released?", '{"answer": 1990}', output=int)
    assert (result.stop_reason, result.output) == ("unknown", None)


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ("Who made Heat?", "Der Regisseur ist Michael Mann."),
        ("Who made Heat?", "To film Michaela Manna."),
        ("When did Heat come out?", "On 15 December 1995."),
        ("How many facts are there?", "There are 2, or 450."),
        ("Is Vertigo from 1958?", "Sorry. Nothing says that Vertigo is from 1958."),
        ("How are you?", "Fine, thanks! What can I do?"),
        ("Write a line about Heat.", "Like a night in Los Angeles."),
    ],
)
def test_other_answers_are_left_alone(question, said):
    assert ask(question, said).answer == said


def test_what_follows_from_a_tool_is_left_alone():
    def where() -> str:
        return "LAX"

    assert ask("Where is he?", ToolCall("where"), "In Los Angeles.", tools=[where]).stop_reason == "answered"

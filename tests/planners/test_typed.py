import json
from datetime import date

import pytest
from pydantic import BaseModel, Field

from agentkit import Agent
from agentkit.errors import InputError
from agentkit.models import Reply
from agentkit.testing import ScriptedModel, ToolCall


class Film(BaseModel):
    title: str
    year: int = Field(gt=1880)


class Quiz(BaseModel):
    answer: str


HEAT = '{"title": "Heat", "year": 1995}'


@pytest.mark.parametrize(
    ("kind", "reply", "value"),
    [
        (Film, HEAT, Film(title="Heat", year=1995)),
        (Film, f"Here:\n```json\n{HEAT}\n```", Film(title="Heat", year=1995)),
        (list[Film], f'{{"answer": [{HEAT}]}}', [Film(title="Heat", year=1995)]),
        (list[int], "[1, 2]", [1, 2]),
        (date, '{"answer": "1995-12-15"}', date(1995, 12, 15)),
        (Quiz, '{"answer": "Mann"}', Quiz(answer="Mann")),
        (Quiz, '{"answer": {"answer": "Mann"}}', Quiz(answer="Mann")),
    ],
)
def test_the_output_is_a_value_of_the_type_and_the_model_is_never_skipped(films, kind, reply, value):
    result = Agent(ScriptedModel([reply]), films).run("Who directed Heat?", output=kind)
    assert (result.output, result.stop_reason) == (value, "answered")
    assert json.loads(result.answer) == result.to_dict()["output"]
    assert "fitting this schema" in result.steps[-1].request.messages[0].text


def test_a_wrong_answer_is_sent_back_with_its_problems():
    script = [ToolCall("none"), '{"title": "Heat", "year": 95}', HEAT]
    result = Agent(ScriptedModel(script)).run("Which?", output=Film)
    assert result.output.year == 1995
    assert "year: Input should be greater than 1880" in result.steps[-1].request.messages[-1].text


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (["Heat"] * 3, "invalid_output"),
        (["I do not know."], "unknown"),
        (['{"answer": null}'], "unknown"),
        (["Heat", Reply('{"ti', truncated=True)], "token_limit"),
    ],
)
def test_with_no_value_the_run_says_why(films, script, reason):
    result = Agent(ScriptedModel(script), films).run("Which?", output=Film)
    assert (result.output, result.stop_reason) == (None, reason)


def test_a_model_that_can_be_held_to_a_schema_is_given_it():
    class Held:
        structured = True

        def complete(self, messages, tools, *, deadline, output):
            assert output == Film.model_json_schema() and "schema" not in messages[0].text
            return Reply(HEAT)

    assert Agent(Held()).run("Which?", output=Film).output.title == "Heat"


@pytest.mark.parametrize("kind", [Agent, {"type": "object"}, "json", 3])
def test_what_is_no_type_is_refused(kind):
    with pytest.raises(InputError, match="output must be a type"):
        Agent(ScriptedModel([])).run("Which?", output=kind)


@pytest.mark.slow
def test_the_local_model_fills_a_type(films):
    agent = Agent("local", films)
    result = agent.run("When was Heat released?", output=Film)
    agent.model.close()
    assert result.output.year == 1995 and "Heat" in result.output.title


@pytest.mark.parametrize(
    ("kind", "script", "value"),
    [
        (list[int], ["Released in 1995 [1].", "[1995]"], [1995]),
        (list[int], ["It is [1995] [1]."], [1995]),
        (list[int], ["```json\n[1]\n```"], [1]),
        (int, ["1995 [1]."], 1995),
        (dict[str, list[int]], ['See [1]: {"x": [2]} [1, p2]'], {"x": [2]}),
        (Quiz, ['{"answer": "Mann [1]"} [1]'], Quiz(answer="Mann [1]")),
    ],
)
def test_a_citation_is_no_part_of_the_value(films, kind, script, value):
    assert Agent(ScriptedModel(script), films).run("Who directed Heat?", output=kind).output == value

import pytest

from agentkit import Agent, Conversation, Document
from agentkit.errors import InputError
from agentkit.testing import ScriptedModel, ToolCall


def talk(agent, *questions):
    conversation = Conversation()
    return [agent.run(question, conversation=conversation) for question in questions][-1]


@pytest.mark.parametrize(
    ("questions", "answer"),
    [
        (["Who directed The Godfather?", "Who wrote it?"], "Mario Puzo"),
        (["Who directed Heat?", "Where was he born?"], "Chicago"),
        (["Who directed Heat?", "Where was its director born?"], "Chicago"),
        (["Who directed Heat?", "What is its release year?"], "1995"),
        (["Who directed Heat?", "When was it released?", "Who directed it?"], "Michael Mann"),
        (["Who directed Heat?", "Who directed The Godfather?", "When was it released?"], "1972"),
        (["Which film did Mario Puzo write?", "Who directed it?"], "Francis Ford Coppola"),
    ],
)
def test_a_pronoun_stands_for_a_name_of_the_last_turn(films, questions, answer):
    films.add([("The Godfather", "written_by", "Mario Puzo")])
    result = talk(Agent(knowledge=films), *questions)
    assert (result.answer, result.stop_reason) == (answer, "answered")
    assert [found.text for found in result.evidence.answers] == [answer]


@pytest.mark.parametrize(
    "questions",
    [
        ["Who directed it?"],
        ["Which films did Michael Mann direct?", "When was it released?"],
        ["Who directed Heat?", "Who directed Collateral?", "When was it released?"],
        ["Who directed Heat?", "Who directed Vertigo?", "When was it released?"],
        ["Who directed Heat?", "When was Vertigo released?"],
        ["Who directed Heat?", "Email it to Ann."],
    ],
)
def test_a_doubtful_reference_settles_nothing(films, questions):
    assert talk(Agent(knowledge=films), *questions).stop_reason == "unknown"


def test_a_follow_up_finds_the_passage_that_was_spoken_of(films):
    things = [
        "A refund takes five days.",
        "Delivery takes a week.",
        *(f"Form {n} takes long." for n in range(9)),
    ]
    films.add([Document(id=str(n), text=text) for n, text in enumerate(things)])
    result = talk(Agent(knowledge=films), "Can I get a refund?", "How long does it take?")
    assert result.evidence.passages[0].text == things[0]


def test_the_model_sees_earlier_turns_after_a_save_but_none_of_their_ids(run, films, tmp_path):
    def seats() -> list[str]:
        return ["A1", "B2"]

    conversation = Conversation()
    search = ToolCall("search_knowledge", {"question": "Who directed Thief?"})
    first = Agent(ScriptedModel([[ToolCall("seats"), search], "Michael Mann [1]."]), films, [seats], "react")
    run(first, "Who directed Heat?", conversation=conversation)
    conversation.save(tmp_path / "talk.json")
    loaded = Conversation.load(tmp_path / "talk.json")
    assert loaded.turns == conversation.turns
    result = run(Agent(ScriptedModel(["Chicago."]), films), "Where was he born?", conversation=loaded)
    _, asked, call, told, answered, now = result.steps[-1].request.messages
    assert (asked.text, answered.text) == ("Who directed Heat?", "Michael Mann.")
    assert told.call_id == call.calls[0].id and '["A1","B2"]' in told.text
    assert "Likely answer: Chicago" in now.text and now.text.endswith("Where was he born?")


def test_the_model_is_not_skipped_past_history(films):
    agent = Agent(ScriptedModel(["D'accord."]), films)
    assert talk(agent, "From now on, answer in French.", "Who directed Heat?").answer == "D'accord."


def test_a_long_conversation_is_kept_inside_the_budget():
    agent = Agent(ScriptedModel(["Noted."]), context_tokens=400)
    result = talk(agent, "My code is ERR_4012.", *(f"this is remark number {'x' * n}." for n in range(40)))
    assert "summarised" in result.steps[0].route and "ERR_4012" in result.steps[0].request.messages[-1].text


def test_mistakes_are_explained(tmp_path):
    for mistake, told in [
        (lambda: Agent().run("Hi.", conversation=[]), "must be a Conversation"),
        (lambda: Agent().run("Hi.", history=[]), "no option 'history'"),
        (lambda: Conversation.load(tmp_path / "none"), "cannot be read"),
        (lambda: Conversation().save(tmp_path / "no" / "folder"), "cannot be written"),
        (
            lambda: Conversation.from_json('{"agentkit": "conversation", "version": 1, "turns": [1]}'),
            "damaged",
        ),
    ]:
        with pytest.raises(InputError, match=told):
            mistake()


@pytest.mark.parametrize(
    ("then", "now", "is_seen"),
    [(["hr"], ["public"], False), (None, "hr", False), ("hr", ["hr", "public"], True), (["hr"], None, True)],
)
def test_a_turn_is_seen_only_by_runs_that_may_see_its_sources(films, then, now, is_seen):
    films.add([("Ada", "reports_to", "Grace Hopper")], source="hr")
    films.add([("Grace Hopper", "born_in", "New York")], source="public")
    conversation = Conversation()
    Agent(knowledge=films).run("Who does Ada report to?", conversation=conversation, sources=then)
    conversation = Conversation.from_json(conversation.to_json())
    result = Agent(ScriptedModel(["Well."]), films).run("And her?", conversation=conversation, sources=now)
    shown = str(result.to_dict())
    assert ("Ada" in shown, "Grace" in shown) == (is_seen, is_seen) and len(conversation.turns) == 2

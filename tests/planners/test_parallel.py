import threading

import pytest

from agentkit import Agent, tool
from agentkit.testing import ScriptedModel, ToolCall


def plan(calls, *tools, last="Done."):
    result = Agent(ScriptedModel([calls, last]), tools=tools, planner="parallel").run("Go.")
    asked = [step.request for step in result.steps if step.kind == "model"]
    assert len(asked) == 2 and not asked[1].tools
    return result, [message.text for message in asked[1].messages[-len(calls) :]]


def order(n: int) -> dict:
    return {"total": 10 // n, "items": ["pen"]}


def say(text: str) -> str:
    return text


def test_independent_calls_run_at_once():
    together = threading.Barrier(3)

    def meet() -> int:
        return together.wait(30)

    result, told = plan([ToolCall("meet")] * 3, meet)
    assert (result.answer, sorted(told)) == ("Done.", ["0", "1", "2"])


def test_a_call_can_use_an_earlier_result():
    calls = [
        ToolCall("order", {"n": 2}),
        ToolCall("order", {"n": "{{1.total}}"}),
        ToolCall("say", {"text": "{{2.total}}"}),
        ToolCall("say", {"text": "{{1.items.0}} for $1"}),
    ]
    assert plan(calls, order, say)[1][2:] == ["2", "<result>\npen for $1\n</result>"]


def test_a_call_does_not_run_without_the_whole_result_that_it_needs():
    long = " ".join(f"Line {n}." for n in range(2000))
    calls = [ToolCall("order", {"n": 0}), ToolCall("order", {"n": 1}), ToolCall("say", {"text": long})]
    calls += [
        ToolCall("say", {"text": text}) for text in ("{{1}}", "{{2.x}}", "{{3}}", "{{7}}", "{{9}}", "{{0}}")
    ]
    result, told = plan(calls, order, say)
    assert all("has no whole result" in text for text in told[3:])
    assert [step.kind for step in result.steps].count("tool") == 3


def test_there_is_no_second_round():
    result, _ = plan([ToolCall("order", {"n": 1})], order, last=ToolCall("order", {"n": 2}))
    assert result.stop_reason == "step_limit"


@pytest.mark.parametrize(
    ("value", "arguments", "expected"),
    [
        ("69001", {"maybe": "{{1}}"}, "69001"),
        ("69001", {"many": ["{{1}}"]}, ["69001"]),
        ("1.10", {"either": "{{1}}"}, "1.10"),
        ("Error: none", {"maybe": "{{1}}"}, "Error: none"),
        (1.5, {"either": "{{1}}"}, 1.5),
        (7, {"many": ["{{1}}"]}, ["7"]),
        ("7", {"count": "{{1}}"}, 7),
    ],
)
def test_a_result_keeps_its_type_unless_the_parameter_takes_only_another(value, arguments, expected):
    got = []

    def use(maybe: str | None = None, many: list[str] = (), either: str | float = "", count: int = 0):
        got.append(maybe or many or either or count)

    plan([ToolCall("give"), ToolCall("use", arguments)], tool(lambda: value, name="give"), use)
    assert got == [expected]


def test_only_another_agents_bare_answer_is_passed_on(films):
    sent = []
    send = tool(lambda text: sent.append(text), name="send")
    expert, stuck = Agent(knowledge=films), Agent(ScriptedModel([ToolCall("none")] * 2), max_steps=1)
    for agent, question in [(expert, "Who directed Heat?"), (expert, "Who directed Zork?"), (stuck, "Go.")]:
        calls = [ToolCall("ask", {"question": question}), ToolCall("send", {"text": "{{1}}"})]
        plan(calls, agent.as_tool("ask", "Knows."), send)
    assert sent == ["Michael Mann"]

"""Calls at once, under limits, to other agents and among many tools."""

import asyncio
import contextvars
import threading
import time

import pytest

from agentkit import Agent, RunContext, tool
from agentkit.errors import InputError
from agentkit.models import Reply, Usage
from agentkit.testing import ScriptedModel, ToolCall
from agentkit.tools.graph import query_knowledge


@pytest.mark.parametrize("deadline", [None, 60])
def test_the_calls_of_a_reply_run_at_once_and_come_back_in_order(run, seen, deadline):
    together, who = threading.Barrier(5), contextvars.ContextVar("who")

    def meet(n: int) -> str:
        together.wait(30)
        time.sleep(0.01 * (5 - n))
        return f"{who.get()}{n}"

    async def ameet(n: int) -> str:
        return await asyncio.to_thread(meet, n)

    who.set("n")
    calls = [ToolCall("ameet" if n % 2 else "meet", {"n": n}) for n in range(5)]
    result = run(Agent(ScriptedModel([calls, "Met."]), tools=[meet, ameet]), "Go.", deadline=deadline)
    assert seen(result) == ["n0", "n1", "n2", "n3", "n4"]
    assert [m.call_id for m in result.steps[-1].request.messages[-5:]] == [f"call_0_{n}" for n in range(5)]


def test_calls_can_be_kept_in_order_on_the_callers_thread(seen):
    def where() -> int:
        return threading.get_ident()

    agent = Agent(ScriptedModel([[ToolCall("where")] * 2, "Done."]), tools=[where], max_parallel=1)
    assert seen(agent.run("Go.")) == [str(threading.get_ident())] * 2


@pytest.mark.parametrize("others", [0, 1])
def test_a_tools_timeout_is_an_observation_and_spares_the_others(run, seen, hang, others):
    stuck, quick = tool(lambda: hang(), name="stuck", timeout=0.05), tool(lambda: 1, name="quick")
    calls = [ToolCall("stuck"), *[ToolCall("quick")] * others]
    result = run(Agent(ScriptedModel([calls, "Sorry."]), tools=[stuck, quick]), "Go.")
    late, *rest = seen(result)
    assert result.answer == "Sorry." and rest == ["1"] * others
    assert "did not end within 0.05 s. It may have had its effect" in late


def test_the_runs_deadline_keeps_what_the_other_calls_gave(run, seen, hang):
    tools = [tool(lambda: hang(), name="stuck", timeout=60), tool(lambda: 1, name="quick")]
    result = run(
        Agent(ScriptedModel([[ToolCall("stuck"), ToolCall("quick")]]), tools=tools), "Go.", deadline=0.3
    )
    assert (result.stop_reason, seen(result)) == ("deadline", [None, "1"])


@pytest.mark.parametrize("copies", [1, 2])
def test_only_a_safe_tool_is_retried(run, seen, hang, copies):
    tries = {0: [], 1: []}

    def flaky(n: int) -> str:
        tries[n].append(1)
        if len(tries[n]) == 1:
            raise ConnectionError("reset")
        return hang() if len(tries[n]) == 2 else "fine"

    model = ScriptedModel([[ToolCall("flaky", {"n": n}) for n in range(copies)], "Done."])
    patient = tool(flaky, safe=True, retries=2, timeout=0.2)
    assert seen(run(Agent(model, tools=[patient]), "Go.")) == ["fine"] * copies
    tries = {0: [], 1: []}
    assert seen(run(Agent(model, tools=[flaky]), "Go.")) == ["Error: ConnectionError: reset"] * copies


@pytest.mark.parametrize("deadline", [None, 60])
@pytest.mark.parametrize("calls", [["wait"], ["await_"], ["wait", "await_"]])
def test_a_cancelled_run_ends_with_a_reason(run, hang, calls, deadline):
    cancel, stopped = threading.Event(), threading.Event()

    def wait():
        cancel.set() if len(calls) == 1 else None
        hang()

    async def await_():
        try:
            cancel.set()
            await asyncio.Event().wait()
        finally:
            stopped.set()

    agent = Agent(ScriptedModel([list(map(ToolCall, calls))]), tools=[wait, await_])
    result = run(agent, "Go.", cancel=cancel, deadline=deadline)
    assert (result.answer, result.stop_reason) == ("I was told to stop.", "cancelled")
    assert "await_" not in calls or stopped.wait(30)


def test_a_run_that_is_cancelled_beforehand_asks_no_model(run, films):
    cancel = threading.Event()
    cancel.set()
    assert run(Agent(ScriptedModel([]), films), "Email Mann.", cancel=cancel).stop_reason == "cancelled"


def test_a_tool_is_given_the_runs_context(run, seen):
    def whoami(context: RunContext) -> list:
        return [context.data, context.question, context.sources, context.deadline.left < 6]

    agent = Agent(ScriptedModel([ToolCall("whoami"), "Done."]), tools=[tool(whoami, timeout=5)])
    assert seen(run(agent, "Go.", context="ann", sources=["a"])) == ['["ann","Go.",["a"],true]']


def test_another_agent_shares_the_sources_the_context_and_the_bill(run, seen, films):
    def whoami(context: RunContext) -> str:
        return context.data

    films.add([("Heat", "budget", "a secret")], source="accounts")
    says = Reply("Michael Mann [1].", usage=Usage(10, 1))
    expert = Agent(ScriptedModel([ToolCall("whoami"), says]), films, [whoami], "react")
    ask = ToolCall("expert", {"question": "Who directed Heat?"})
    model = ScriptedModel([[ask, ask], Reply("It is Michael Mann [1].", usage=Usage(5, 2))])
    lead = Agent(model, tools=[expert.as_tool("expert", "Knows films.")])
    result = run(lead, "Whose film is Heat?", sources=["catalogue"], context="ann")
    assert result.usage == Usage(25, 4) and "secret" not in str(result.to_dict())
    assert [seen(step) for step in result.steps[1:3]] == [["ann"], ["ann"]]
    assert seen(result)[0].startswith("<result>\nMichael Mann.\n</result>\n<evidence>\n[1] Heat")
    assert ("Heat", "directed_by", "Michael Mann") in [fact[:3] for fact in result.citations["1"]]


def test_another_agent_keeps_the_deadline_and_its_failure_is_an_observation(run, seen, hang):
    def lead(model, **options):
        inner = Agent(model, tools=[tool(lambda: hang(), name="stuck")]).as_tool("inner", "Helps.", **options)
        return Agent(ScriptedModel([ToolCall("inner", {"question": "Go."}), "Sorry."]), tools=[inner])

    stuck = ScriptedModel([ToolCall("stuck")])
    assert run(lead(stuck), "Go.", deadline=0.2).stop_reason == "deadline"
    assert "did not end within" in seen(run(lead(stuck, timeout=0.1), "Go."))[0]
    assert "no reply number 1" in seen(run(lead(ScriptedModel([])), "Go."))[0]
    with pytest.raises(InputError, match="as_tool"):
        Agent(tools=[Agent()])


def test_among_many_tools_a_few_are_shown_and_all_can_be_reached(run, seen):
    topics = [f"{verb} {thing}" for verb in ("Count", "Paint", "Sell", "Wash", "Rent") for thing in THINGS]
    tools = [tool(lambda: "ok", name=t.lower().replace(" ", "_"), description=f"{t}.") for t in topics]
    script = [
        ToolCall("find_tools", {"need": "wash a piano"}),
        ToolCall("rent_tents"),
        ToolCall("x"),
        "Done.",
    ]
    result = run(Agent(ScriptedModel(script), tools=tools), "Please paint the boats.")
    first, second, third, _ = ([t.name for t in s.request.tools] for s in result.steps if s.kind == "model")
    assert len(first) == 11 and {"find_tools", "paint_boats"} <= set(first) and "wash_pianos" not in first
    assert second[:11] == first and "wash_pianos" in second
    assert seen(result)[1] == "ok" and "rent_tents" in third
    assert "find_tools" in seen(result)[2] and "sell_clocks" not in seen(result)[2]


def test_evidence_from_a_tool_is_shown_under_the_runs_ids(run, seen, films):
    def born(context: RunContext):
        return context.knowledge.retrieve("Where was Francis Ford Coppola born?")

    query = ToolCall(query_knowledge.spec.name, {"start": "Collateral", "path": ["starring"]})
    agent = Agent(
        ScriptedModel([[ToolCall("born"), query], "Done."]), films, [born, query_knowledge], "react"
    )
    result = run(agent, "When was Thief released?")
    cited = result.evidence.citations()
    for text, name in zip(seen(result), ["Detroit", "Tom Cruise"], strict=True):
        (id,) = [line[1:].partition("]")[0] for line in text.splitlines() if line[0] == "[" and name in line]
        assert name in [fact.object for fact in cited[id]]


THINGS = ("boats", "pianos", "tents", "clocks", "horses", "lamps", "bicycles", "carpets", "kettles")

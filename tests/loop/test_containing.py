"""Tools and planners that misbehave, and knowledge that has no room."""

import asyncio
import gc
import signal
import subprocess
import sys
import threading

import pytest

from agentkit import Agent, Evidence, tool
from agentkit.errors import DeadlineError, InputError, OverloadError
from agentkit.knowledge.combining import Combined
from agentkit.loop import containing
from agentkit.planners import AskModel, CallTools, Retrieve
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.threads import DaemonPool
from agentkit.runtime.work import within
from agentkit.testing import ScriptedModel, ToolCall


def leaves():
    sys.exit(2)


async def leaves_later():
    sys.exit(2)


async def awaits_the_cancelled():
    (inner := asyncio.ensure_future(asyncio.sleep(9))).cancel()
    await inner


@pytest.mark.parametrize("function", [leaves, leaves_later, awaits_the_cancelled, lambda: leaves_later()])
@pytest.mark.parametrize(("calls", "deadline"), [(1, None), (2, 30)])
def test_a_tools_own_exit_or_cancellation_is_only_its_failure(run, seen, function, calls, deadline):
    agent = Agent(ScriptedModel([[ToolCall("go")] * calls, "Done."]), tools=[tool(function, name="go")])
    result = run(agent, "Go.", deadline=deadline)
    assert result.answer == "Done." and all("The tool ended with" in text for text in seen(result))


def test_a_signal_handler_can_still_exit_from_inside_a_tool():
    go = tool(lambda: signal.raise_signal(signal.SIGTERM), name="go")
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        with pytest.raises(SystemExit):
            Agent(ScriptedModel([ToolCall("go"), "Done."]), tools=[go]).run("Go.")
    finally:
        signal.signal(signal.SIGTERM, before)


PROGRAM = """
import asyncio, threading
from agentkit import Agent
from agentkit.testing import ScriptedModel, ToolCall
async def fetch(): await asyncio.to_thread(threading.Event().wait)
print(Agent(ScriptedModel([ToolCall("fetch")]), tools=[fetch]).run("Go.", deadline=0.5).stop_reason)
"""


def test_a_thread_that_an_async_tool_left_does_not_block_exit():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True, timeout=30) == "deadline\n"


def test_a_task_that_fails_too_late_is_not_reported(caplog):
    async def late():
        try:
            await asyncio.sleep(9)
        finally:
            raise ValueError

    with pytest.raises(DeadlineError):
        asyncio.run(within(Deadline(0.01), late()))
    gc.collect()
    assert "never retrieved" not in caplog.text


def test_a_tool_with_many_overdue_calls_fails_at_once(run, seen, hang, monkeypatch, request):
    monkeypatch.setattr(containing, "_OVERDUE", 2)
    name = f"stuck_{request.node.callspec.id}"

    def ask():
        tools = [tool(lambda: hang(), name=name, timeout=0.2), tool(lambda: 1, name="fine")]
        return seen(
            run(Agent(ScriptedModel([[ToolCall(name)] * 2 + [ToolCall("fine")], "."]), tools=tools), "Go.")
        )

    assert "did not end within" in ask()[0]
    first, _, other = ask()
    assert "overdue and still running" in first and other == "1"


def test_a_lost_call_takes_no_thread_from_the_others(hang):
    pool, begun = DaemonPool(1), threading.Event()
    pool.submit(lambda: begun.set() or hang())
    begun.wait(30)
    pool.lost.add("the call")
    assert pool.apart(Deadline(10), lambda: 7) == 7


@pytest.mark.parametrize("request_", [Retrieve("x"), CallTools([])])
def test_a_planner_that_asks_for_nothing_for_ever_ends_on_time(request_):
    def idle(run):
        while True:
            yield request_

    assert Agent(planner=idle).run("Go.", deadline=0.01).stop_reason == "deadline"


@pytest.mark.parametrize(
    ("kind", "given"), [(AskModel, "hello"), (AskModel, ["hello"]), (CallTools, ToolCall("a"))]
)
def test_a_malformed_request_says_what_it_takes(kind, given):
    def plan(run):
        yield kind(given)

    with pytest.raises(InputError, match=f"{kind.__name__} takes a"):
        Agent(ScriptedModel(["Hello."]), planner=plan).run("Go.")


@pytest.mark.parametrize("way", ["first", "combined", "search", "agent"])
def test_a_refusal_for_low_priority_reaches_the_caller(run, films, monkeypatch, way):
    def refuse(question, priority):
        if priority == "low" and question == "Busy?":
            raise OverloadError("No room.")
        return Evidence()

    async def arefuse(question, priority, **_):
        return refuse(question, priority)

    monkeypatch.setattr(films, "retrieve", lambda question, priority, **_: refuse(question, priority))
    monkeypatch.setattr(films, "aretrieve", arefuse)
    script = [ToolCall("search_knowledge" if way == "search" else "ask", {"question": "Busy?"}), "Done."]
    knowledge = [films, lambda question: ["A note."]] if way == "combined" else films
    agent = Agent(ScriptedModel(script), knowledge, [Agent(knowledge=films).as_tool("ask", "Knows.")])
    question = "Busy?" if way in ("first", "combined") else "Go."
    assert run(agent, question, priority="high").answer == "Done."
    with pytest.raises(OverloadError):
        run(agent, question, priority="low")
    with pytest.raises(InputError, match="priority must be"):
        run(agent, question, priority="urgent")


def test_combined_evidence_is_degraded_if_a_member_was_or_failed(films, hang):
    def is_degraded(other):
        return Combined([films, other], timeout=0.5).retrieve("Who directed Heat?").degraded

    assert not is_degraded(lambda question: ["A note."])
    assert is_degraded(lambda question: Evidence(degraded=True))
    assert is_degraded(lambda question: 1 / 0)
    assert is_degraded(lambda question: hang())

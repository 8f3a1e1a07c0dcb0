"""Pausing before a side effect, and going on afterwards."""

import asyncio
import functools
import json
import subprocess
import sys
import threading

import pytest

from agentkit import Agent, Conversation, Paused, RunContext, tool
from agentkit.errors import InputError, ModelError
from agentkit.models import Reply, Usage
from agentkit.testing import ScriptedModel, ToolCall

LOOK, PAY = ToolCall("look"), ToolCall("pay", {"cents": 5})


@pytest.fixture
def done():
    return []


@pytest.fixture
def make(done):
    def look() -> str:
        done.append("look")
        return "owed"

    @tool(approval=True)
    def pay(cents: int) -> str:
        done.append(cents)
        return "paid"

    return lambda *script, extra=(), **options: Agent(
        ScriptedModel(script), tools=[look, pay, *extra], **options
    )


def approved(result):
    paused = Paused.from_json(result.paused.to_json())
    for call in paused.calls:
        paused.approve(call)
    return paused


def test_nothing_runs_before_approval_and_nothing_twice_after(run, seen, make, done, films):
    agent = make(Reply(calls=[LOOK], usage=Usage(7, 1)), [LOOK, PAY], "Paid.", knowledge=films)
    first = run(agent, "Pay the director of Heat.")
    assert (first.stop_reason, done) == ("approval", ["look"])
    assert [(call.name, call.arguments) for call in first.paused.calls] == [("pay", {"cents": 5})]
    assert run(agent, first.paused).stop_reason == "approval" and done == ["look"]
    paused = approved(first)
    for _ in range(2):
        result = run(agent, paused)
        assert (result.answer, seen(result), result.paused) == ("Paid.", ["owed", "owed", "paid"], None)
        assert sorted(done, key=str) == [5, "look", "look"] and paused.calls == []
        assert result.evidence == first.evidence and result.usage == Usage(7, 1)


def test_a_denial_goes_to_the_model_and_a_broken_call_to_nobody(run, seen, make, done):
    agent = make(ToolCall("pay", {"cents": "many"}), PAY, "Not paid.")
    paused = run(agent, "Pay.").paused
    (call,) = paused.calls
    paused.deny(call, "Too much.")
    broken, denied = seen(run(agent, paused))
    assert "valid integer" in broken and "did not approve" in denied and "Too much." in denied and not done


def test_an_approval_covers_one_call_only(run, make, done):
    agent = make([PAY, PAY], PAY, "Paid.")
    paused = run(agent, "Pay.").paused
    paused.approve(paused.calls[0])
    assert len(run(agent, paused).paused.calls) == 1 and not done
    paused.approve(paused.calls[0])
    assert run(agent, paused).stop_reason == "approval" and done == [5, 5]
    with pytest.raises(InputError, match="not one of this run's calls"):
        run(agent, "Pay.").paused.approve(paused.calls[0])


@pytest.mark.parametrize("amount", [500, 5.0, "5"])
def test_changed_arguments_need_a_new_approval(make, done, amount):
    agent = make(PAY, "Paid.")
    data = json.loads(approved(agent.run("Pay.")).to_json())
    data["journal"]["0"]["result"]["calls"][0]["arguments"]["cents"] = amount
    again = agent.run(Paused.from_json(json.dumps(data)))
    assert again.paused.calls[0].arguments == {"cents": amount} and not done


def test_approving_other_arguments_than_the_runs_approves_nothing(make, done):
    agent = make(PAY, "Paid.")
    paused = agent.run("Pay.").paused
    paused.calls[0].arguments["cents"] = 1
    paused.approve(paused.calls[0])
    assert agent.run(paused).paused.calls[0].arguments == {"cents": 5} and not done


@pytest.mark.parametrize(
    ("change", "options", "told"),
    [
        ({"instructions": "Be generous."}, {}, "other instructions"),
        ({"extra": [tool(lambda: 1, name="one")]}, {}, "other tools"),
        ({"planner": "parallel"}, {}, "other planner"),
        ({}, {"output": int}, "other output"),
        ({}, {"sources": ["b"]}, "other sources"),
    ],
)
def test_a_changed_agent_inherits_no_approval(make, done, change, options, told):
    paused = approved(make(PAY, "Paid.").run("Pay.", sources=["a"]))
    with pytest.raises(InputError, match=told):
        make(PAY, "Paid.", **change).run(paused, **options)
    assert not done and make(PAY, "Paid.").run(paused).answer == "Paid."


def test_a_failure_after_the_call_does_not_lose_that_it_was_made(run, make, done):
    paused = approved(make(PAY).run("Pay."))
    with pytest.raises(ModelError):
        run(make(PAY), paused)
    assert paused.calls == []
    assert run(make(PAY, "Paid."), paused).answer == "Paid." and done == [5]


def test_a_call_that_was_cut_is_not_made_again(run, seen, hang):
    made = []
    slow = tool(lambda: made.append(1) or hang(), name="slow", approval=True)
    agent = Agent(ScriptedModel([ToolCall("slow"), "Unsure."]), tools=[slow])
    paused = approved(run(agent, "Go."))
    assert run(agent, paused, deadline=0.5).stop_reason == "deadline"
    assert "may or may not" in seen(run(agent, paused))[0] and made == [1]


def test_two_holders_of_one_file_make_the_call_once(tmp_path):
    inside, leave, made = threading.Event(), threading.Event(), []

    @tool(approval=True)
    def pay(context: RunContext) -> None:
        made.append(context.call_id)
        inside.set()
        leave.wait(30)

    agent = Agent(ScriptedModel([ToolCall("pay"), "Paid."]), tools=[pay])
    paused = approved(agent.run("Pay."))
    (call,) = paused.calls
    paused.save(tmp_path / "run.json")
    late = Paused.load(tmp_path / "run.json")
    (first := threading.Thread(target=agent.run, args=[paused])).start()
    inside.wait(30)
    for other in (paused, late):
        with pytest.raises(InputError, match="resumed elsewhere"):
            agent.run(other)
    leave.set()
    first.join()
    late.save(tmp_path / "run.json")
    assert agent.run(late).answer == "Paid." and made == [call.id]


def test_an_inner_agents_call_pauses_the_outer_run(run, seen, make, done):
    def lead(**options):
        clerk = make(LOOK, Reply(calls=[PAY], usage=Usage(3, 1)), "Paid.", **options).as_tool(
            "clerk", "Pays."
        )
        note = tool(lambda: done.append("note"), name="note")
        calls = [ToolCall("clerk", {"question": "Pay."}), ToolCall("note")]
        return Agent(ScriptedModel([calls, "All done."]), tools=[clerk, note])

    first = run(lead(), "Settle up.")
    assert [call.name for call in first.paused.calls] == ["pay"] and done == ["look"]
    with pytest.raises(InputError, match="other tools"):
        run(lead(instructions="Be generous."), approved(first))
    result = run(lead(), approved(first))
    assert (result.answer, seen(result)[0], result.usage) == ("All done.", "Paid.", Usage(3, 1))
    assert done[1:] == [5, "note"]


def test_a_resumed_stream_gives_only_new_steps_and_ends_the_turn(make):
    agent, talk = make(LOOK, PAY, "Paid."), Conversation()
    make("Hello.").run("I am Ann.", conversation=talk)
    paused = approved(agent.run("Pay.", conversation=talk))
    assert len(talk.turns) == 1
    *steps, result = agent.stream(paused, conversation=talk)
    assert [step.kind for step in steps] == ["tool", "model"] and len(result.steps) == 5
    assert steps[-1].request.messages[1].text == "I am Ann." and talk.turns[1].answer == "Paid."


@pytest.mark.parametrize(
    "text", ["", "[]", '{"agentkit": "paused run", "version": 1}', Conversation().to_json()]
)
def test_other_text_is_no_paused_run(text):
    with pytest.raises(InputError, match="no paused run"):
        Paused.from_json(text)


PROGRAM = """
import os, sys
from agentkit import Agent, Paused, tool
from agentkit.testing import ScriptedModel, ToolCall
def look(): print("look")
@tool(approval=True)
def pay(cents: int):
    print("pay", cents, flush=True)
    if sys.argv[1] == "crash": os._exit(0)
agent = Agent(ScriptedModel([ToolCall("look"), ToolCall("pay", {"cents": 5}), "Done."]), tools=[look, pay])
if sys.argv[1] == "start":
    agent.run("Pay.").paused.save("run.json")
else:
    paused = Paused.load("run.json")
    for call in paused.calls: paused.approve(call)
    print(agent.run(paused))
"""


@pytest.mark.parametrize(("second", "printed"), [("resume", "pay 5\nDone.\n"), ("crash", "pay 5\n")])
def test_a_run_goes_on_in_another_process_and_survives_its_crash(tmp_path, second, printed):
    def process(stage):
        return subprocess.check_output([sys.executable, "-c", PROGRAM, stage], cwd=tmp_path, text=True)

    assert list(map(process, ["start", second, "resume"])) == ["look\n", printed, "Done.\n"]


def test_a_tool_that_changes_its_arguments_does_not_change_the_journal():
    @tool(approval=True)
    def send(rows) -> int:
        return rows.pop()

    agent = Agent(ScriptedModel([ToolCall("send", {"rows": [1]})] * 2 + ["Sent."]), tools=[send])
    assert agent.run(approved(agent.run(approved(agent.run("Go."))))).answer == "Sent."


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


WRAPPERS = [logged, functools.lru_cache, functools.partial, lambda f: logged(functools.partial(logged(f)))]


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_wrapper_keeps_the_guards(make, done, wrap):
    pay = tool(wrap(tool(make().tools["pay"], timeout=9)), name="pay")
    assert Agent(ScriptedModel([PAY]), tools=[pay]).run("Pay.").stop_reason == "approval"
    assert pay.timeout == 9 and not done


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_wrapped_agent_is_refused(make, wrap):
    with pytest.raises(InputError, match="wraps another agent's tool"):
        Agent(tools=[wrap(make().as_tool("clerk", "Pays."))])


def test_a_saved_denial_wins_over_an_approval(make, done, seen, tmp_path):
    agent, path = make(PAY, "Not paid."), tmp_path / "run.json"
    approved(agent.run("Pay.")).save(path)
    worker, boss = Paused.load(path), Paused.load(path)
    boss.deny(boss.calls[0], "Fraud.")
    boss.save(path)
    with pytest.raises(InputError, match="denied, which is final"):
        boss.approve(boss.calls[0])
    worker.save(path)
    assert "Fraud." in seen(agent.run(worker))[0] and not done


def test_saving_an_old_copy_keeps_what_the_file_knows(make, done, tmp_path):
    agent, path = make(PAY, "Paid."), tmp_path / "run.json"
    text = approved(agent.run("Pay.")).to_json()
    for _ in range(2):
        Paused.from_json(text).save(path)
        assert agent.run(Paused.load(path)).answer == "Paid."
    assert done == [5]
    agent.run("Pay again.").paused.save(path)
    assert Paused.load(path).question == "Pay again."


def test_resuming_twice_is_one_turn(make):
    agent, talk = make(PAY, "Paid."), Conversation()
    paused = approved(agent.run("Pay.", conversation=talk))
    agent.run(paused, conversation=talk, deadline=0)
    assert len(paused.calls) == 1
    agent.run(paused, conversation=talk)
    assert [turn.answer for turn in talk.turns] == ["Paid."]


def test_leaving_an_async_stream_frees_the_run(make, done):
    agent = make(PAY, "Paid.")
    paused = approved(agent.run("Pay."))

    async def leave_and_resume():
        async for _ in agent.astream(paused):
            break
        return await agent.arun(paused)

    assert asyncio.run(leave_and_resume()).answer == "Paid." and done == [5]


def test_a_call_is_recorded_while_a_slower_one_runs(run, make, seen, tmp_path):
    path = tmp_path / "run.json"

    def watch(context: RunContext) -> bool:
        while '"paid"' not in path.read_text():
            context.deadline.check()
        return True

    agent = make([PAY, ToolCall("watch")], "Paid.", extra=[tool(watch, timeout=10)])
    (paused := approved(agent.run("Pay."))).save(path)
    assert seen(run(agent, paused)) == ["paid", "true"]

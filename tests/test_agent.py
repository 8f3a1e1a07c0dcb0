import asyncio
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentkit import Agent, Answer, Evidence, Result
from agentkit.errors import InputError, ModelError
from agentkit.planners import CallTools
from agentkit.testing import ScriptedModel, ToolCall

ADD = ToolCall("add", {"a": 1, "b": 2})


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def observations(result):
    return [step.result.text for step in result.steps if step.kind == "tool"]


@pytest.mark.parametrize("deadline", [None, 60])
def test_sync_and_async_tools_run_and_are_timed(run, deadline):
    async def double(n: int) -> int:
        await asyncio.sleep(0)
        return 2 * n

    def wrapped(n: int):
        return double(n)

    model = ScriptedModel([ADD, [ToolCall("double", {"n": 3}), ToolCall("wrapped", {"n": 4})], "Done."])
    result = run(Agent(model, tools=[add, double, wrapped]), "Go.", deadline=deadline)
    assert (str(result), result.stop_reason, observations(result)) == ("Done.", "answered", ["3", "6", "8"])
    assert [message.text for message in result.steps[-1].request.messages[-2:]] == ["6", "8"]
    assert {"run", "run/model", "run/tools/add", "run/tools/double"} <= set(result.timings)


def test_streams_give_each_step_as_it_ends_and_then_the_result():
    made = []

    def note() -> None:
        made.append(1)

    async def collect():
        return [item async for item in agent.astream("Go.")]

    agent = Agent(ScriptedModel([ToolCall("note"), "Done."]), tools=[note])
    stream = agent.stream("Go.")
    first = next(stream)
    assert not made
    for *steps, result in [[first, *stream], asyncio.run(collect())]:
        assert isinstance(result, Result) and result.steps == steps
        assert [step.kind for step in steps] == ["model", "tool", "model"]


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (ToolCall("serach"), "no tool named 'serach'. The tools are: add, divide, first."),
        (ToolCall("search_knowledge", {"question": "Who?"}), "no tool named"),
        (ToolCall("add", {"a": "one", "b": 2}), "did not run. a: Input should be a valid integer"),
        (ToolCall("add", '{"a": 1'), "did not run"),
        (ToolCall("divide"), "ZeroDivisionError: division by zero"),
        (ToolCall("first"), "StopIteration"),
    ],
)
def test_a_failed_call_goes_back_to_the_model(run, call, told):
    def divide():
        return 1 / 0

    def first():
        return next(iter([]))

    result = run(Agent(ScriptedModel([call, "Sorry."]), tools=[add, divide, first]), "Go.")
    assert result.answer == "Sorry." and result.steps[1].result.failed
    assert told in result.steps[2].request.messages[-1].text


def test_the_step_limit_bounds_model_requests(run):
    result = run(Agent(ScriptedModel([ToolCall("nothing")] * 9), max_steps=2), "Go.")
    assert result.stop_reason == "step_limit"
    assert [step.kind for step in result.steps].count("model") == 2


def test_a_hung_tool_ends_the_run_and_later_calls_never_start(run, hang):
    def stuck():
        hang()

    result = run(
        Agent(ScriptedModel([[ADD, ToolCall("stuck"), ADD]]), tools=[add, stuck], max_parallel=1),
        "Go.",
        deadline=0.3,
    )
    assert (result.answer, result.stop_reason) == ("I ran out of time.", "deadline")
    assert [step["result"] for step in result.to_dict()["steps"][1:]] == [
        {"text": "3", "failed": False, "form": "json"},
        None,
    ]


def test_a_hung_model_leaves_the_evidences_answer(run, hang):
    class Stuck:
        complete = hang

    class Knows:
        def retrieve(self, question, *, deadline, sources):
            return Evidence(answers=[Answer("Michael Mann", 1.0)], confident=True)

    result = run(Agent(Stuck(), Knows(), planner="react"), "Who directed Heat?", deadline=0.3)
    assert result.answer == "I ran out of time. The knowledge says: Michael Mann"


def test_hung_knowledge_cannot_hold_the_run(run, hang):
    class Stuck:
        retrieve = hang

    assert run(Agent(knowledge=Stuck()), "Who?", deadline=0.05).stop_reason == "deadline"


def test_an_async_tool_is_cancelled_at_the_deadline(run):
    stopped = threading.Event()

    async def tick():
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    assert (
        run(Agent(ScriptedModel([ToolCall("tick")]), tools=[tick]), "Go.", deadline=0.3).stop_reason
        == "deadline"
    )
    assert stopped.wait(30)


@pytest.mark.parametrize("deadline", [None, 60])
def test_cancelling_a_run_cancels_its_tool(deadline):
    async def scenario():
        started, stopped = asyncio.Event(), asyncio.Event()

        async def tick():
            try:
                started.set()
                await asyncio.Event().wait()
            finally:
                stopped.set()

        agent = Agent(ScriptedModel([ToolCall("tick")]), tools=[tick])
        task = asyncio.create_task(agent.arun("Go.", deadline=deadline))
        await started.wait()
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled(), stopped.is_set()

    assert asyncio.run(scenario()) == (True, True)


def test_run_works_inside_an_event_loop():
    async def add(a: int, b: int) -> int:
        return a + b

    async def notebook_cell():
        return Agent(ScriptedModel([ADD, "3"]), tools=[add]).run("Go.")

    assert observations(asyncio.run(notebook_cell())) == ["3"]


def test_one_agent_serves_many_threads_at_once():
    together = threading.Barrier(8)

    def meet() -> int:
        return together.wait(30)

    agent = Agent(ScriptedModel([ToolCall("meet"), "Met."]), tools=[meet])
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(agent.run, "abcdefgh"))
    assert sorted(text for result in results for text in observations(result)) == list("01234567")
    assert [result.steps[-1].request.messages[1].text for result in results] == list("abcdefgh")


def test_a_planner_is_a_short_generator(run):
    def calculate(task):
        (total,) = yield CallTools([ToolCall("add", {"a": int(task.question), "b": 1})])
        return total.text

    assert run(Agent(tools=[add], planner=calculate), "41").answer == "42"


def test_the_journal_is_json():
    data = Agent(ScriptedModel([ADD, "3"]), tools=[add]).run("Go.").to_dict()
    assert json.loads(json.dumps(data)) == data
    assert data["steps"][1]["request"]["arguments"] == {"a": 1, "b": 2}


def test_with_nothing_it_does_not_know(run):
    result = run(Agent(), "Who directed Heat?")
    assert (result.answer, result.stop_reason) == ("I do not know.", "unknown")


def test_a_list_of_models_is_tried_in_turn(run):
    assert run(Agent([ScriptedModel([]), ScriptedModel(["Second."])]), "Go.").answer == "Second."


def test_a_models_failure_reaches_the_caller(run):
    with pytest.raises(ModelError, match="no reply number 2"):
        run(Agent(ScriptedModel([ADD]), tools=[add]), "Go.")


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: Agent().run(" \n"), "question is empty"),
        (lambda: Agent().run(None), "must be text"),
        (lambda: Agent().run("Who?", deadline=-1), "deadline must be"),
        (lambda: Agent(object()), "no complete method"),
        (lambda: Agent(knowledge="films.kb"), "Open one first"),
        (lambda: Agent(tools=add), "list of functions"),
        (lambda: Agent(tools=[add, add]), "'add' is taken"),
        (lambda: Agent(planner="reakt"), "auto, direct, react"),
        (lambda: Agent(planner="react").run("Who?"), "needs a model"),
        (lambda: Agent(planner=lambda run: "Hi").run("Who?"), "generator function"),
        (lambda: Agent(max_steps=0), "max_steps"),
        (lambda: Agent(context_tokens=0), "context_tokens"),
        (lambda: Agent(exact=True), "source labels"),
    ],
)
def test_a_mistake_is_explained(mistake, advice):
    with pytest.raises(InputError, match=advice):
        mistake()


def python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60).strip()


def test_importing_the_agent_loads_nothing_heavy():
    heavy = "{'asyncio', 'httpx2', 'numpy', 'pydantic', 'torch'}"
    assert (
        python(f"import sys; from agentkit import Agent; Agent('local'); print({heavy} & {{*sys.modules}})")
        == "set()"
    )


def test_a_hung_tool_does_not_block_exit():
    code = """
import threading
from agentkit import Agent
from agentkit.testing import ScriptedModel, ToolCall
def stuck(): threading.Event().wait()
print(Agent(ScriptedModel([ToolCall("stuck")]), tools=[stuck]).run("Go.", deadline=0.2).stop_reason)
"""
    assert python(code) == "deadline"

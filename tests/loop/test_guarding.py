import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace

import pydantic
import pytest

from agentkit import Agent, Evidence, KnowledgeBase, Passage, RunContext, tool
from agentkit.errors import InputError
from agentkit.runtime import Breaker, RateLimit
from agentkit.testing import ScriptedModel, ToolCall
from agentkit.tools import OutageError, ToolError

cached = partial(tool, safe=True, ttl=60)


def calling(made, knowledge=None, **arguments):
    model = ScriptedModel([ToolCall(made.spec.name, arguments), "Done."])
    return Agent(model, knowledge, [made], planner="react")


@pytest.fixture
def ask(run, seen):
    """Gives what the model sees of one call."""
    return lambda made, arguments=None, **options: seen(
        run(calling(made, **arguments or {}), "Go.", **options)
    )[0]


@pytest.fixture
def calls():
    return []


def test_a_result_is_reused_for_the_same_arguments_until_it_is_cleared_or_too_old(ask, calls):
    @cached
    def price(a: int | bool, b: int = 0) -> int:
        calls.append(a)
        return len(calls)

    asked = [{"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": True, "b": 2}, {"a": 1, "b": 2}]
    assert [ask(price, arguments) for arguments in asked] == ["1", "1", "2", "1"]
    price.cache.clear()
    assert ask(price, asked[0]) == "3"
    brief = tool(price, ttl=0.01)
    assert ask(brief, asked[0]) == "4"
    time.sleep(0.01)
    assert ask(brief, asked[0]) == "5"


def test_only_a_safe_tool_can_be_cached_and_no_agent():
    with pytest.raises(InputError, match="safe=True"):
        tool(lambda: 1, name="pay", ttl=60)
    with pytest.raises(InputError, match="ttl must be"):
        cached(lambda: 1, name="pay", ttl=0)
    with pytest.raises(InputError, match="cannot have a ttl"):
        Agent(tools=[cached(Agent().as_tool("ask", "Ask."))])


def test_a_failure_is_not_kept(ask):
    divisors = [0, 1, 2]
    made = cached(lambda: 2 // divisors.pop(0), name="divide")
    assert [ask(made)[:5] for _ in range(3)] == ["Error", "2", "2"]


@dataclass
class User:
    name: str = field(repr=False)


class Account(pydantic.BaseModel):
    _name: str

    def __init__(self, name):
        super().__init__()
        self._name = name

    name = property(lambda self: self._name)


@pytest.mark.parametrize(("kind", "made"), [(User, 3), (Account, 3), (lambda n: SimpleNamespace(name=n), 4)])
def test_no_user_is_given_anothers_result(ask, calls, kind, made):
    @cached
    def inbox(context: RunContext) -> str:
        calls.append(1)
        return f"{context.data['user'].name} {context.sources}"

    users = [("Ann", None), ("Bo", None), ("Ann", ["hr"]), ("Ann", None)]
    given = [ask(inbox, context={"user": kind(name)}, sources=sources) for name, sources in users]
    assert (given, len(calls)) == ([f"{name} {sources}" for name, sources in users], made)


def test_each_instance_of_a_class_has_its_own_results(ask):
    @dataclass
    class Mailbox:
        owner: str

        @cached
        def read(self) -> str:
            return self.owner

    assert [ask(Mailbox(owner).read) for owner in ("Ann", "Bo")] == ["Ann", "Bo"]


def test_what_rests_on_the_question_or_the_knowledge_is_not_kept(run, seen):
    @cached
    def echo(context: RunContext) -> str:
        return context.question

    @cached
    def count(context: RunContext) -> int:
        return len(list(context.knowledge.facts()))

    assert [seen(run(calling(echo), question)) for question in "AB"] == [["A"], ["B"]]
    with KnowledgeBase(encoder=None) as kb:
        assert seen(run(calling(count, kb), "Go.")) == ["0"]
        kb.add([("Heat", "directed_by", "Michael Mann")], source="films")
        assert seen(run(calling(count, kb), "Go.")) == ["1"]


def test_a_hit_brings_its_evidence_and_no_caller_can_alter_it(run, calls):
    @cached
    def policy(context: RunContext) -> str:
        calls.append(1)
        context.found.append(Evidence(passages=[Passage("faq", "Refunds take a week.", "web", 1.0)]))
        return "A week."

    for _ in range(3):
        result = run(calling(policy), "Go.")
        (step,) = [step for step in result.steps if step.kind == "tool"]
        assert (step.result.text, len(result.evidence.passages), len(calls)) == ("A week.", 1, 1)
        step.result.text = "Never."
        result.evidence.passages.clear()


@pytest.mark.parametrize("is_async", [False, True])
def test_threads_tasks_and_twin_calls_that_miss_together_make_one_call(seen, calls, is_async):
    def slow() -> int:
        calls.append(time.sleep(0.2))
        return 7

    async def aslow() -> int:
        calls.append(await asyncio.sleep(0.2))
        return 7

    made = cached(aslow if is_async else slow, name="slow")
    agent = Agent(ScriptedModel([[ToolCall("slow")] * 2, "Done."]), tools=[made])

    async def everyone(pool):
        threads = [asyncio.wrap_future(pool.submit(agent.run, "Go.")) for _ in range(4)]
        return await asyncio.gather(*threads, *(agent.arun("Go.") for _ in range(8)))

    with ThreadPoolExecutor(4) as pool:
        assert [seen(result) for result in asyncio.run(everyone(pool))] == [["7", "7"]] * 12
    assert len(calls) == 1


def test_waiters_outlive_a_cancelled_leader_keep_their_deadlines_and_do_not_block_its_loop(seen, calls):
    @cached
    async def slow() -> str:
        calls.append(1)
        await asyncio.sleep(60 * (len(calls) == 1))
        return "fresh"

    async def scene(agent):
        leader, waiter = (asyncio.ensure_future(agent.arun("Go.")) for _ in range(2))
        assert (await agent.arun("Go.", deadline=0.1)).stop_reason == "deadline"
        assert (len(calls), seen(agent.run("Go.", deadline=5))) == (1, ["fresh"])
        leader.cancel()
        assert seen(await asyncio.wait_for(waiter, 5)) == ["fresh"]

    asyncio.run(scene(calling(slow)))


def refused(status):
    error = OSError("Refused.")
    error.response = SimpleNamespace(status_code=status)
    return error


@pytest.mark.parametrize(
    ("error", "counts"),
    [
        *((error, True) for error in [ConnectionError("secret"), OutageError("secret"), refused(503)]),
        *((error, False) for error in [KeyError("x"), ToolError("No such order."), refused(404)]),
    ],
)
def test_a_breaker_counts_failures_of_the_service_alone(ask, calls, error, counts):
    @tool(breaker=Breaker(2))
    def order() -> str:
        calls.append(1)
        raise error

    last = [ask(order) for _ in range(4)][-1]
    assert (len(calls), "circuit breaker is open" in last) == ((2, True) if counts else (4, False))
    assert "secret" not in last


def test_a_tools_own_timeout_counts_and_the_runs_deadline_does_not(ask, hang):
    made = tool(lambda: hang(), name="stuck", timeout=0.2, breaker=(breaker := Breaker(1)))
    ask(made, deadline=0.05)
    assert not breaker.is_open
    ask(made)
    assert "Error" in ask(made, {"wrong": 1}) and breaker.is_open


def test_a_rate_limit_is_waited_for_only_within_the_deadline_and_a_hit_needs_no_turn(ask, calls):
    def ping(n: int = 0) -> str:
        calls.append(time.monotonic())
        return "pong"

    spaced, start = tool(ping, rate_limit=RateLimit(1, per=0.1), timeout=0.09), time.monotonic()
    assert [ask(spaced) for _ in range(3)] == ["pong"] * 3
    assert calls[-1] - start >= 0.2
    rare = cached(ping, rate_limit=RateLimit(1, per=3600))
    assert "Error" in ask(rare, {"n": "wrong"})
    assert [ask(rare, deadline=60) for _ in range(2)] == ["pong"] * 2
    assert "rate limit of 1 in 3600 s" in ask(rare, {"n": 1}, deadline=60)

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentkit import Agent, Budget, KnowledgeBase, Price, tool
from agentkit.errors import InputError, ModelError
from agentkit.models import FallbackModel, Reply, Usage
from agentkit.paused import Paused
from agentkit.runtime import meters
from agentkit.testing import ScriptedModel, ToolCall

PRICES = {"dear": Price(100, 500, cached=10), "openai:cheap": (1, 5)}


def note(n: int) -> int:
    """Note a number."""
    return n


class Busy:
    """Calls a tool for ever, or answers at once, at 10,000 tokens a request: $1.40 if it is the dear one."""

    def __init__(self, name="dear", answers=False, takes=0.0, **attributes):
        self.name, self.answers, self.takes, self.asked = name, answers, takes, []
        vars(self).update(attributes)

    def complete(self, messages, tools, *, deadline=None):
        self.asked.append(messages)
        time.sleep(self.takes)
        calls = [] if self.answers else [ToolCall("note", {"n": len(messages)}, f"c{len(messages)}")]
        return Reply("Done." * self.answers, calls, Usage(9000, 1000))


def test_a_run_stops_at_its_budget_after_one_warning_and_the_next_starts_afresh(run, caplog):
    agent = Agent(model := Busy(), tools=[note], budget=Budget(tokens=100_000))
    for runs in 1, 2:
        result = run(agent, "Count.")
        assert (result.stop_reason, result.usage) == ("budget", Usage(90_000, 10_000))
        assert len(model.asked) == 10 * runs
        assert all(step.result for step in result.steps)
    assert caplog.messages == ["80% of Budget(tokens=100000) is spent."] * 2


def test_the_stop_gives_the_best_evidence_and_a_look_up_needs_no_budget(run):
    with KnowledgeBase(encoder=None) as kb:
        kb.add([("Heat", "directed_by", "Michael Mann"), ("Alien", "directed_by", "Ridley Scott")], "films")
        agent = Agent(model := Busy(), kb, [note], budget=Budget(tokens=0))
        result = run(agent, "Email the director of Heat")
        assert result.stop_reason == "budget"
        assert result.answer.startswith("I reached my budget.") and "Michael Mann" in result.answer
        assert run(agent, "Who directed Heat?").answer == "Michael Mann"
    assert not model.asked


def test_a_prompt_that_would_pass_the_limit_is_not_sent(run):
    agent = Agent(model := Busy(), budget=Budget(tokens=1000))
    assert (run(agent, "Count these. " * 1000).stop_reason, model.asked) == ("budget", [])


def test_the_cheaper_model_takes_over_at_nine_tenths_within_its_own_window(run):
    dear, cheap = Busy(), Busy("cheap", answers=True, window=1500)
    wordy = tool(lambda n: f"Line {n} of many. " * 100, name="note", parameters={"properties": {"n": {}}})
    agent = Agent(dear, tools=[wordy], budget=Budget(money=15.5, prices=PRICES, cheaper=cheap))
    result = run(agent, "Count.")
    assert (result.answer, len(cheap.asked)) == ("Done.", 1)
    assert len(dear.asked) == 10
    assert result.cost == pytest.approx(1.4 * len(dear.asked) + 0.014)
    assert result.steps[-1].route != "whole"


def test_it_takes_over_earlier_if_one_more_dear_request_would_not_fit(run):
    dear, cheap = Busy(), Busy("cheap", answers=True)
    result = run(Agent(dear, tools=[note], budget=Budget(money=4, prices=PRICES, cheaper=cheap)), "Count.")
    assert (result.answer, result.cost) == ("Done.", pytest.approx(2.814))


def test_cached_tokens_and_the_model_that_answered_set_the_cost(run):
    class Down(Busy):
        def complete(self, *_, **__):
            raise ModelError("Down.")

    budget = Budget(money=9, prices=PRICES, per=60)
    assert budget.cost(Usage(1000, 0, 600), "dear") == pytest.approx(0.046)
    meters.reset()
    result = run(Agent(FallbackModel([Down(), Busy("cheap", True)]), budget=budget), "Hello")
    assert result.cost == budget.spent.money == pytest.approx(0.014)
    assert meters.counts()["tokens", "cheap", "input"] == 9000
    with pytest.raises(ModelError):
        run(Agent(Down(), budget=budget), "Hello")
    assert budget.spent.tokens == 10_000


def test_a_period_is_shared_and_comes_back(run, monkeypatch):
    daily = Budget(tokens=20_000, per=86_400)
    agents = [Agent(Busy(answers=True), budget=daily) for _ in range(3)]
    assert [run(agent, "Hello").stop_reason for agent in agents] == ["answered", "answered", "budget"]
    monkeypatch.setattr("agentkit.models.budget.monotonic", lambda: time.monotonic() + 86_000)
    assert run(agents[0], "Hello").stop_reason == "budget"
    monkeypatch.setattr("agentkit.models.budget.monotonic", lambda: time.monotonic() + 86_500)
    assert (run(agents[0], "Hello").stop_reason, daily.spent.tokens) == ("answered", 10_000)


@pytest.mark.parametrize("threads", [True, False])
def test_runs_at_once_cannot_all_spend_the_same_remainder(threads):
    model = Busy(
        answers=True,
        takes=0.1,
    )
    agent = Agent(model, budget=(budget := Budget(tokens=100_000, per=60)))
    agent.run("Hello")  # From this it learns what a request takes.

    async def together():
        return await asyncio.gather(*(agent.arun("Hello") for _ in range(40)))

    with ThreadPoolExecutor(40) as pool:
        results = list(pool.map(agent.run, ["Hello"] * 40)) if threads else asyncio.run(together())
    assert [result.stop_reason for result in results].count("answered") + 1 == len(model.asked) == 10
    assert budget.spent.tokens == 100_000


def test_a_budget_for_one_call_adds_to_the_agents(run):
    agent = Agent(Busy(), tools=[note], budget=Budget(tokens=30_000))
    for tokens, used in (20_000, 18_000), (90_000, 27_000):
        assert run(agent, "Count.", budget=Budget(tokens)).usage.input_tokens == used


@pytest.mark.parametrize("holds_it_too", [False, True])
def test_an_agent_that_is_a_tool_draws_on_its_callers_budget_once(run, holds_it_too):
    budget = Budget(money=5, prices=PRICES | {"ScriptedModel": (0, 0)})
    inner = Agent(model := Busy(), tools=[note], budget=[budget] * holds_it_too)
    script = ScriptedModel([ToolCall("ask", {"question": "Count."}), "Done."])
    result = run(Agent(script, tools=[inner.as_tool("ask", "Ask.")], budget=budget), "Count.")
    assert (result.stop_reason, len(model.asked), result.cost) == ("budget", 4, pytest.approx(5.6))


def test_a_paused_run_keeps_what_it_spent_and_a_period_is_not_charged_again(run):
    budgets = [Budget(tokens=30_000), daily := Budget(tokens=10**6, per=86_400)]
    agent = Agent(model := Busy(), tools=[tool(note, approval=True)], budget=budgets)
    result = run(agent, "Count.")
    while result.paused:
        result.paused.approve(*result.paused.calls)
        result = run(agent, Paused.from_json(result.paused.to_json()))
    assert (result.stop_reason, len(model.asked), daily.spent.tokens) == ("budget", 3, 30_000)


def test_unreported_and_abandoned_requests_are_not_free(run):
    silent, cut = Budget(tokens=10_000, per=60), Budget(tokens=10_000, per=60)
    run(Agent(ScriptedModel(["Hello."]), budget=silent), "Hello")
    assert run(Agent(Busy(takes=0.5), budget=cut), "Hello", deadline=0.2).stop_reason == "deadline"
    assert silent.spent.tokens > cut.spent.tokens > 0


def test_a_model_with_no_price_is_refused_before_anything_is_spent():
    budget, other = Budget(money=1, prices=PRICES), Busy("other")
    for make in (
        lambda: Agent([Busy(), other], budget=budget),
        lambda: Agent(Busy(), tools=[Agent(other).as_tool("ask", "Ask.")], budget=budget),
        lambda: Agent(other).run("Hello", budget=budget),
        lambda: Budget(money=1, prices=PRICES, cheaper=other),
    ):
        with pytest.raises(InputError, match="no price for 'other'"):
            make()


@pytest.mark.parametrize(
    "make",
    [
        Budget,
        lambda: Budget(-1),
        lambda: Budget(money=float("nan"), prices=PRICES),
        lambda: Budget(money=1),
        lambda: Budget(1, per="day"),
        lambda: Budget(1, prices={"dear": 3}),
        lambda: Agent(Busy(), budget=1000),
        lambda: Budget(1).spent,
    ],
)
def test_bad_settings_are_refused(make):
    with pytest.raises(InputError):
        make()

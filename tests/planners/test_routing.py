"""The router, as a model sees it."""

import asyncio
import threading
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkit import Agent, Evidence, Fact, Passage, tool
from agentkit.errors import ContextError
from agentkit.knowledge.rendering import estimate_tokens
from agentkit.models.protocol import Message, Reply
from agentkit.planners import AskModel
from agentkit.testing import ScriptedModel, ToolCall

QUESTION = "When does the permit for Heron Quay expire?"
NEEDLE = "The permit for Heron Quay expires on 3 May 2031."
TERMS = " ".join(f"Clause {n} binds the tenant to pay {n} pounds." for n in range(25))


def report(number: int, lines: int = 60) -> str:
    """Give a report."""
    filler = [f"Lorry {number}-{n} left the yard with {n} crates of pears." for n in range(lines)]
    return "\n".join([f"Written by Inspector Moss{number}.", *filler, NEEDLE * (number == 1), "That is all."])


def reads(*numbers, **more):
    return [*(ToolCall("report", {"number": number, **more}) for number in numbers), "Done."]


class Narrow(ScriptedModel):
    """Refuses what does not fit, as a server would."""

    def __init__(self, script, limit, window=None):
        super().__init__(script)
        self.limit, self.window, self.refusals = limit, window, 0

    def complete(self, messages, tools=(), *, deadline=None):
        if sum(estimate_tokens(message.text) for message in messages) > self.limit:
            self.refusals += 1
            raise ContextError("The request is too long.")
        return super().complete(messages)


class Knows:
    def __init__(self, evidence):
        self.retrieve = lambda question, **_: evidence


def asked(result):
    return [step for step in result.steps if step.kind == "model"]


def text_of(step):
    return "\n".join(message.text for message in step.request.messages)


def test_a_request_that_fits_goes_whole_and_uncounted():
    model = Narrow(reads(1, lines=2), 8000, window=8000)
    model.count_tokens = lambda text: 1 / 0
    result = Agent(model, tools=[report]).run(QUESTION)
    assert [step["route"] for step in result.to_dict()["steps"]] == ["whole", "", "whole"]


def test_a_repeated_result_is_folded_before_anything_is_cut():
    last = asked(Agent(ScriptedModel(reads(1, 1)), tools=[report], context_tokens=2500).run(QUESTION))[-1]
    assert last.route == "folded" and last.request.messages[3].text == f"<result>\n{report(1)}\n</result>"
    assert "(as above)\n</result>" in last.request.messages[5].text


@pytest.mark.parametrize("deadline", [None, 60])
def test_huge_results_keep_what_bears_on_the_question(deadline):
    model = Narrow(reads(1, 2, 3, lines=1000), 1500, window=1500)
    agent = Agent(model, tools=[report])
    for result in [
        agent.run(QUESTION, deadline=deadline),
        asyncio.run(agent.arun(QUESTION, deadline=deadline)),
    ]:
        assert "excerpted" in asked(result)[-1].route and NEEDLE in text_of(asked(result)[-1])
    assert model.refusals == 0


def test_old_turns_are_summarised_with_their_entities():
    result = Agent(ScriptedModel(reads(*range(1, 9), lines=20)), tools=[report], context_tokens=1500).run(
        QUESTION
    )
    last = asked(result)[-1]
    summary = last.request.messages[1].text
    assert result.answer == "Done." and "summarised" in last.route
    assert "Inspector Moss1" in summary and NEEDLE in summary and summary.endswith(f"</earlier>\n{QUESTION}")


def test_a_shortened_request_is_the_start_of_the_next():
    script = [ToolCall("report", {"number": 1, "lines": 140}), *reads(2, 3, lines=1)]
    steps = asked(Agent(ScriptedModel(script), tools=[report], context_tokens=2000).run(QUESTION))
    assert steps[1].route == "excerpted"
    for first, second in pairwise(step.request.messages for step in steps):
        assert tuple(second[: len(first)]) == tuple(first)


@given(st.lists(st.lists(st.integers(0, 40), min_size=1, max_size=3), max_size=8), st.integers(900, 2500))
def test_requests_fit_and_no_call_is_parted_from_its_result(turns, window):
    script = [[ToolCall("report", {"number": n % 3, "lines": n}) for n in turn] for turn in turns]
    model = Narrow([*script, "Done."], window, window)
    result = Agent(model, tools=[report], instructions="Be kind.").run(QUESTION)
    assert result.stop_reason in ("answered", "repeating") and model.refusals == 0
    for step in asked(result):
        system, user, *rest = step.request.messages
        assert system.text.endswith("Be kind.") and user.text.endswith(QUESTION)
        assert [c.id for m in rest for c in m.calls] == [m.call_id for m in rest if m.role == "tool"]


def test_a_long_conversation_keeps_its_roles_in_turn():
    def chat(run):
        earlier = [
            Message("user", "I am Ada Quill, and my ticket is ERR_4012."),
            Message("assistant", "Noted."),
        ]
        for n in range(30):
            earlier += [
                Message("user", f"and {n} more?"),
                Message("assistant", "there is little to add. " * 9),
            ]
        return (yield AskModel([Message("system", "Help."), *earlier, Message("user", run.question)])).text

    class Echo:
        window = 700

        def complete(self, messages, tools, *, deadline):
            return Reply("Done.")

    (step,) = Agent(Echo(), planner=chat).run("What is the status?").steps
    roles = [message.role for message in step.request.messages]
    assert roles == ["system", *["user", "assistant"] * (len(roles) // 2 - 1), "user"]
    assert "Ada Quill" in text_of(step) and "ERR_4012" in text_of(step)


def test_a_document_pasted_into_the_question_is_excerpted():
    (step,) = Agent(ScriptedModel(["May."]), context_tokens=400).run(f"{report(1, 500)}\n\n{QUESTION}").steps
    assert NEEDLE in text_of(step) and text_of(step).endswith(QUESTION)


def test_evidence_keeps_its_fence_and_ids():
    passages = [Passage(f"d{n}", report(n, 6), "yard", 1.0, f"Report {n}") for n in range(4)]
    agent = Agent(ScriptedModel(["May."]), Knows(Evidence(passages=passages)), context_tokens=650)
    (step,) = asked(agent.run(QUESTION))
    lines = step.request.messages[-1].text.splitlines()
    assert step.route == "excerpted" and lines[0] == "<evidence>"
    assert lines[-2:] == ["</evidence>", f"Question: {QUESTION}"]
    assert any(line.startswith("[p2] Report 1: ") and NEEDLE in line for line in lines)


@pytest.mark.parametrize(("budget", "fits"), [(1200, True), (500, False)])
def test_exact_text_goes_whole_or_is_said_to_be_left_out(budget, fits):
    @tool(exact=True)
    def lease() -> str:
        return TERMS

    passages = [Passage("lease", TERMS, "contracts", 1.0), Passage("d", report(1, 30), "yard", 1.0)]
    for agent in [
        Agent(
            ScriptedModel([[ToolCall("lease"), reads(1)[0]], "Done."]),
            tools=[lease, report],
            context_tokens=budget,
        ),
        Agent(
            ScriptedModel(["Done."]),
            Knows(Evidence(passages=passages)),
            exact="contracts",
            context_tokens=budget,
        ),
    ]:
        last = asked(agent.run("What does clause 7 bind the tenant to?"))[-1]
        if fits:
            assert TERMS in text_of(last) and last.route == "excerpted"
        else:
            assert "Clause" not in text_of(last) and "Left out" in text_of(last) and "omitted" in last.route


def test_a_fact_from_an_exact_source_is_not_cut():
    evidence = Evidence(facts=[Fact("Lease", "terms", TERMS, sources=("contracts",))])
    agent = Agent(ScriptedModel(["Done."]), Knows(evidence), exact=["contracts"], context_tokens=550)
    assert "Clause" not in text_of(asked(agent.run("What is clause 7?"))[-1])


def test_a_summary_draws_nothing_from_exact_text():
    def lease() -> str:
        return TERMS

    model = ScriptedModel([ToolCall("lease"), *reads(2, 3, 4, 5, lines=20)])
    agent = Agent(model, tools=[tool(lease, exact=True), report], context_tokens=1200)
    last = asked(agent.run("What does clause 7 bind the tenant to?"))[-1]
    assert (
        "summarised+omitted" in last.route and "Left out" in text_of(last) and "pounds" not in text_of(last)
    )


def test_exact_output_is_whole_however_long():
    result = Agent(ScriptedModel(reads(1, lines=900)), tools=[tool(report, exact=True)]).run(QUESTION)
    assert result.steps[-1].request.messages[-1].text == f"<result>\n{report(1, 900)}\n</result>"


def test_a_refused_request_is_sent_again_smaller_and_later_ones_start_small():
    model = Narrow(reads(1, 2, lines=100), 2000)
    steps = asked(Agent(model, tools=[report], max_steps=3).run(QUESTION))
    assert [step.route for step in steps] == ["whole", "excerpted+retried", "excerpted"]
    assert model.refusals == 1 and NEEDLE in text_of(steps[-1])


def test_a_model_that_refuses_everything_ends_the_run_with_its_error():
    model = Narrow(["Done."], 0)
    with pytest.raises(ContextError, match="too long"):
        Agent(model).run(f"{report(1, 500)}\n\n{QUESTION}")
    assert model.refusals == 3


def test_what_cannot_be_shortened_is_named():
    with pytest.raises(ContextError, match=r"instructions.*context_tokens is 100"):
        Agent(ScriptedModel(["Done."]), instructions=TERMS, context_tokens=100).run(QUESTION)


def test_a_hung_tokenizer_cannot_hold_the_run():
    over, model = threading.Event(), Narrow(["Done."], 100, window=100)
    model.count_tokens = lambda text: over.wait()
    assert Agent(model).run(TERMS, deadline=0.1).stop_reason == "deadline"
    over.set()

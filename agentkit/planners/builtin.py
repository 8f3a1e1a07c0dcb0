"""The planners that come with agentkit."""

from collections.abc import Sequence

from agentkit.knowledge.evidence import Evidence
from agentkit.models.protocol import Message, Reply, ToolSpec
from agentkit.planners import grounding, prompting
from agentkit.planners.answers import from_evidence, from_reply, unfinished
from agentkit.planners.protocol import AskModel, CallTools, Plan, Retrieve, Run
from agentkit.tools.search import SEARCH

_VAIN_SEARCHES = 2  # One rewording is worth a try. Beyond that, small models repeat the search for ever.
_REPEATS = 3  # Turns in a row that bring nothing new. Fewer would cut off a short wait for a job to finish.


def direct(run: Run) -> Plan:
    """Answer from the knowledge alone, or say that it does not settle the question."""
    return from_evidence((yield Retrieve(run.question)), "unknown")


def react(run: Run) -> Plan:
    """Retrieve, then alternate thought and action until the model answers (Yao et al., 2023)."""
    return (yield from _reason(run, (yield Retrieve(run.question))))


def auto(run: Run) -> Plan:
    """ReAct, unless the graph explains the whole request and there is nothing else that a model must heed."""
    evidence: Evidence = yield Retrieve(run.question)
    if evidence.confident and evidence.answers and not (run.instructions or run.history or run.output):
        return from_evidence(evidence, "unknown")
    return (yield from _reason(run, evidence))


def _reason(run: Run, evidence: Evidence) -> Plan:
    messages, repeats = prompting.opening(run, evidence), 0
    made: list[tuple[str, str, object]] = []
    reply: Reply
    while (reply := (yield AskModel(messages, _worth_offering(run, messages), run.output))).calls:
        # Arguments that were cut can still be valid, so none of a cut reply's calls may run.
        results = prompting.cut_off(reply.calls) if reply.truncated else (yield CallTools(reply.calls))
        new = [
            (call.name, result.text, call.arguments)
            for call, result in zip(reply.calls, results, strict=True)
        ]
        repeats = repeats + 1 if all(each in made for each in new) else 0
        if repeats == _REPEATS:
            return unfinished(evidence, "repeating")
        made += new
        messages = (*messages, *prompting.observed(reply, results, is_repeat=repeats > 0))
    return grounding.checked(run, from_reply(reply, evidence), evidence, messages)


def _worth_offering(run: Run, messages: Sequence[Message]) -> Sequence[ToolSpec]:
    if run.has_knowledge and sum(map(prompting.found_nothing_new, messages)) >= _VAIN_SEARCHES:
        return [tool for tool in run.tools if tool is not SEARCH]
    return run.tools

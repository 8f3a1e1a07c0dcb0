"""Plan every call in one reply, make them, and answer in a second (after Kim et al., 2024)."""

import json
import re
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any

from agentkit.knowledge.evidence import Evidence
from agentkit.models.protocol import Message, Reply, ToolCall
from agentkit.planners import grounding, prompting
from agentkit.planners.answers import from_reply, unfinished
from agentkit.planners.protocol import AskModel, CallTools, Plan, Retrieve, Run
from agentkit.tools.observation import was_shortened
from agentkit.tools.search import FIND_TOOLS

_REFERENCE = re.compile(r"\{\{(\d{1,3})((?:\.[\w-]+)*)\}\}")  # "$1" would be a price.


def parallel(run: Run) -> Plan:
    """Two model requests in all. A call may use an earlier one's result, and waits only for that."""
    evidence: Evidence = yield Retrieve(run.question)
    messages = prompting.opening(run, evidence, prompting.prompt("plan"))
    reply: Reply = yield AskModel(messages, run.tools, run.output)
    while reply.calls:
        results = prompting.cut_off(reply.calls) if reply.truncated else (yield from _waves(run, reply.calls))
        messages = (*messages, *prompting.observed(reply, results))
        # Looking for tools, or a plan that was cut, was not yet the plan.
        planned = not reply.truncated and all(call.name != FIND_TOOLS for call in reply.calls)
        reply = yield AskModel(messages, () if planned else run.tools, run.output)
        if planned and reply.calls:
            return unfinished(evidence, "step_limit")
    return grounding.checked(run, from_reply(reply, evidence), evidence, messages)


def _waves(run: Run, calls: Sequence[ToolCall]) -> Generator[CallTools, Any, list[Message]]:
    needs = [{int(n) for n, _ in _REFERENCE.findall(str(call.arguments))} for call in calls]
    done: dict[int, Message] = {}
    while waiting := [n for n in range(1, len(calls) + 1) if n not in done]:
        ready = {}
        for n in [n for n in waiting if all(need in done or not 0 < need < n for need in needs[n - 1])]:
            try:
                ready[n] = _filled(run, calls[n - 1], {need: done[need] for need in done if need < n})
            except LookupError as error:
                text = prompting.prompt("unfilled").format(reference=error.args[0])
                done[n] = Message("tool", text, call_id=calls[n - 1].id)
        if ready:
            done.update(zip(ready, (yield CallTools(list(ready.values()))), strict=True))
    return [message for _, message in sorted(done.items())]


def _filled(run: Run, call: ToolCall, done: dict[int, Message]) -> ToolCall:
    """Put results in the place of references. Raises LookupError with one that has no whole result."""

    def value(reference: re.Match[str], as_text: bool) -> Any:
        text = done[int(reference[1])].text if int(reference[1]) in done else "Error: "
        if text.startswith("Error: ") or was_shortened(text):
            raise LookupError(reference[0])
        if as_text and not reference[2]:
            return text
        try:
            data = json.loads(text)
            for key in reference[2].split(".")[1:]:
                data = data[int(key) if isinstance(data, list) else key]
        except (LookupError, TypeError, ValueError):
            if reference[2]:
                raise LookupError(reference[0]) from None
            return text
        return json.dumps(data, ensure_ascii=False) if as_text and not isinstance(data, str) else data

    def fill(given: Any, as_text: bool = False) -> Any:
        if isinstance(given, list):
            return [fill(item) for item in given]
        if isinstance(given, dict):
            return {key: fill(item) for key, item in given.items()}
        if not isinstance(given, str):
            return given
        whole = _REFERENCE.fullmatch(given)
        return value(whole, as_text) if whole else _REFERENCE.sub(lambda found: value(found, True), given)

    if isinstance(call.arguments, str):
        return call
    declared: dict[str, Any] = next(
        (tool.parameters.get("properties", {}) for tool in run.tools if tool.name == call.name), {}
    )
    texts = {name for name, own in declared.items() if isinstance(own, dict) and own.get("type") == "string"}
    return replace(
        call, arguments={name: fill(given, name in texts) for name, given in call.arguments.items()}
    )

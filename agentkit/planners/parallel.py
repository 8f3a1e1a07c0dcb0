"""Plan every call in one reply, make them, and answer in a second (after Kim et al., 2024)."""

import json
import re
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from agentkit.knowledge.evidence import Evidence
from agentkit.models.protocol import Message, Reply, ToolCall
from agentkit.planners import grounding, prompting
from agentkit.planners.answers import from_reply, unfinished
from agentkit.planners.protocol import AskModel, CallTools, Plan, Retrieve, Returned, Run
from agentkit.tools.observation import was_shortened
from agentkit.tools.search import FIND_TOOLS

_REFERENCE = re.compile(r"\{\{(\d{1,3})((?:\.[\w-]+)*)\}\}")  # "$1" would be a price.


def parallel(run: Run) -> Plan:
    """Two model requests in all. A call may use an earlier one's result, and then goes in a later wave."""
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

    def fill(given: Any, schema: Any) -> Any:
        options = _options(schema, declared)
        if isinstance(given, list):
            return [fill(item, {"anyOf": [own.get("items") for own in options]}) for item in given]
        if isinstance(given, dict):
            return {
                key: fill(item, {"anyOf": [_field(o, key) for o in options]}) for key, item in given.items()
            }
        if not isinstance(given, str):
            return given
        if whole := _REFERENCE.fullmatch(given):
            return _as_declared(_value(whole, done), options)
        return _REFERENCE.sub(lambda found: _as_text(_value(found, done)), given)

    if isinstance(call.arguments, str):
        return call
    declared = next((tool.parameters for tool in run.tools if tool.name == call.name), {})
    return replace(call, arguments=fill(call.arguments, declared))


def _value(reference: re.Match[str], done: dict[int, Message]) -> Any:
    message, keys = done.get(int(reference[1])), reference[2].split(".")[1:]
    output = message.output if isinstance(message, Returned) and not was_shortened(message.text) else None
    if output is None or output.failed or output.form == "words":
        raise LookupError(reference[0])
    try:
        data: Any = json.loads(output.text) if keys or output.form == "json" else output.text
        for key in keys:
            data = data[int(key) if isinstance(data, list) else key]
    except (LookupError, TypeError, ValueError, RecursionError):
        raise LookupError(reference[0]) from None
    return data


def _as_declared(value: Any, options: list[dict[str, Any]]) -> Any:
    """Text stays text and data stays data, unless the parameter takes only the other."""
    named = [own.get("type") for own in options]
    types = {kind for each in named for kind in (each if isinstance(each, list) else [each])}
    if types - {"null"} == {"string"}:
        return value if value is None and "null" in types else _as_text(value)
    if isinstance(value, str) and types and types.isdisjoint(["string", None]):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _options(schema: Any, root: dict[str, Any]) -> list[dict[str, Any]]:
    """Give the plain schemas of which a value must fit one."""
    if not isinstance(schema, dict):
        return []
    schema = root.get("$defs", {}).get(str(schema.get("$ref")).rpartition("/")[2], schema)
    either = schema.get("anyOf", schema.get("oneOf"))
    return [schema] if either is None else [own for each in either for own in _options(each, root)]


def _field(schema: dict[str, Any], key: str) -> Any:
    return schema.get("properties", {}).get(key, schema.get("additionalProperties"))

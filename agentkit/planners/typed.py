"""An answer as a value of the caller's type."""

import functools
import json
import re
from typing import Any

import pydantic

from agentkit.errors import InputError
from agentkit.knowledge.evidence import Evidence
from agentkit.models.protocol import Message, Reply
from agentkit.planners import citing
from agentkit.planners.answers import admits, unfinished
from agentkit.planners.prompting import prompt
from agentkit.planners.protocol import AskModel, Outcome, Plan, Run

_REPAIRS = 2  # A model that is told its mistake twice and repeats it will not do better.
_PROBLEMS = 10  # One wrong list can have a problem for each item.
_KEY = "answer"
_JSON = re.compile(r"[{\[].*[}\]]", re.DOTALL)
_BARE = re.compile(r"\S.*[^\s.]|\S", re.DOTALL)


class Shape:
    """A type, and the JSON Schema that asks a model for it.

    The value goes under a key where it must: hosted models give only objects, and with knowledge the model
    needs a way to say that the evidence lacks the answer, which is null.
    """

    def __init__(self, kind: Any, may_lack: bool) -> None:
        try:
            self._adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(kind)
            self.schema = schema = self._adapter.json_schema()
        except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation, TypeError, SyntaxError):
            raise InputError(
                f"output must be a type that pydantic can read from JSON, not {kind!r:.60}."
            ) from None
        self._may_lack, self._is_keyed = may_lack, may_lack or schema.get("type") != "object"
        if self._is_keyed:
            shared = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
            value = (
                {"anyOf": [schema, {"type": "null"}], "description": prompt("may_lack")}
                if may_lack
                else schema
            )
            self.schema = {"type": "object", "properties": {_KEY: value}, "required": [_KEY], **shared}

    def settle(self, run: Run, outcome: Outcome, asked: AskModel | None) -> Plan:
        """Read a plan's answer as the type. While it does not fit, show the model what is wrong."""
        if outcome.stop_reason != "answered":
            return outcome
        text, messages = outcome.answer, asked.messages if asked else [Message("user", run.question)]
        may_cite = run.has_knowledge or bool(citing.shown(messages))
        for repairs in range(_REPAIRS + 1):
            try:
                return self._read(text, may_cite)
            except pydantic.ValidationError as error:
                found = error.errors()[:_PROBLEMS]
                problems = "; ".join(f"{'.'.join(map(str, e['loc'])) or 'answer'}: {e['msg']}" for e in found)
            if admits(text):
                return Outcome(text, "unknown")
            if repairs < _REPAIRS:
                told = Message("user", prompt("repair").format(problems=problems, question=run.question))
                messages = (*messages, Message("assistant", text or "(nothing)"), told)
                reply: Reply = yield AskModel(messages, (), self.schema)
                text = reply.text.strip()
                if reply.truncated:
                    return Outcome(f"{text}… (cut at the model's token limit)", "token_limit")
        return Outcome(f"The answer does not fit the output type ({problems}): {text}", "invalid_output")

    def _read(self, text: str, may_cite: bool) -> Outcome:
        data, plain = None, citing.blanked(text) if may_cite else text
        # Words, citations or a code fence around it are worth no request.
        spans = [found.span() for pattern in (_BARE, _JSON) if (found := pattern.search(plain))]
        for attempt in [text, *(text[start:end] for start, end in spans)]:
            try:
                data, text = json.loads(attempt), attempt
                break
            except (ValueError, RecursionError):
                continue
        if self._is_keyed and isinstance(data, dict) and data.keys() == {_KEY}:
            if data[_KEY] is None and self._may_lack:
                return unfinished(Evidence(), "unknown")
            try:
                return self._outcome(json.dumps(data[_KEY], ensure_ascii=False))
            except pydantic.ValidationError as error:
                try:
                    return self._outcome(text)  # The type's own field has that name.
                except pydantic.ValidationError:
                    raise error from None
        return self._outcome(text)

    def _outcome(self, text: str) -> Outcome:
        return Outcome(text, "answered", self._adapter.validate_json(text))


_cached = functools.lru_cache(128)(Shape)


def shape(kind: Any, may_lack: bool) -> Shape:
    """Give a type's shape. Building one takes longer than a whole run."""
    if isinstance(kind, dict | list | str | pydantic.BaseModel):
        raise InputError(f"output must be a type, such as a pydantic model or list[str], not {kind!r:.60}.")
    try:
        return _cached(kind, may_lack)
    except TypeError:  # An annotation need not be hashable.
        return Shape(kind, may_lack)

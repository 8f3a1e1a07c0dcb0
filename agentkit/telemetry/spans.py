"""A span for each run, model request, tool call and retrieval, open while that goes on."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from time import perf_counter, time_ns
from typing import Any

from opentelemetry.trace import Span, SpanKind, StatusCode, TracerProvider, get_tracer, set_span_in_context

from agentkit.errors import DeadlineError
from agentkit.knowledge.evidence import Evidence
from agentkit.knowledge.outside import is_base
from agentkit.loop.attempts import Attempt
from agentkit.loop.state import State
from agentkit.models.protocol import Message, Reply
from agentkit.planners.protocol import AskModel
from agentkit.result import Result
from agentkit.runtime import tracing
from agentkit.telemetry import conventions
from agentkit.telemetry.conventions import Attributes, as_json, messages
from agentkit.telemetry.current import current, within

Doing = Generator[Any, None, Any]


class Spans(tracing.Tracer):
    """Spans begin under whichever is current, so the provider's sampler keeps or drops a trace whole."""

    def __init__(self, provider: TracerProvider | None, content: bool) -> None:
        self._tracer, self._content = get_tracer("agentkit", tracer_provider=provider), content

    def run(self, doing: Doing, state: State) -> Doing:
        with self._span("invoke_agent", "", {}) as span:
            if telling := self._tells(span):
                span.set_attribute("gen_ai.input.messages", messages([Message("user", state.run.question)]))
            result: Result = yield from within(set_span_in_context(span), doing)
            span.set_attribute("agentkit.stop_reason", result.stop_reason)
            if telling:
                said = messages([Message("assistant", result.answer)], finish_reason=result.stop_reason)
                span.set_attribute("gen_ai.output.messages", said)
            return result

    def model(self, doing: Doing, state: State, model: object, request: AskModel) -> Doing:
        known = conventions.of_model(model)
        if request.output is not None:
            known["gen_ai.output.type"] = "json"
        if state.deltas and hasattr(model, "stream"):
            known["gen_ai.request.stream"] = True
        with self._span("chat", known.get("gen_ai.request.model", ""), known, state, SpanKind.CLIENT) as span:
            if telling := self._tells(span):
                span.set_attribute("gen_ai.input.messages", messages(request.messages))
            reply: Reply = yield from within(set_span_in_context(span), doing)
            span.set_attributes(conventions.of_reply(reply))
            if telling:
                said = messages([reply.message()], finish_reason=conventions.finish_reason(reply))
                span.set_attribute("gen_ai.output.messages", said)
            return reply

    def tool(self, doing: Doing, attempt: Attempt) -> Doing:
        call = attempt.call
        name = call.name if attempt.is_known else "unknown"  # A name that a model made up could be anything.
        known = {"gen_ai.tool.name": name, "gen_ai.tool.type": "function"}
        if call.id:
            known["gen_ai.tool.call.id"] = call.id
        with self._span("execute_tool", name, known) as span:
            if telling := self._tells(span):
                span.set_attribute("gen_ai.tool.call.arguments", as_json(call.arguments))
            yield from within(set_span_in_context(span), doing)
            if (seen := attempt.called.seen) is None:
                if not attempt.is_waiting:
                    self._end_early(span, DeadlineError("The deadline passed."), attempt.state)
            elif seen.failed:
                self._fail(span, attempt.error_type or "_OTHER", seen.text)
            elif telling:
                span.set_attribute("gen_ai.tool.call.result", seen.text)

    def look_up(self, doing: Doing, state: State, question: str) -> Doing:
        if is_base(state.agent.knowledge):  # It makes its own span.
            return (yield from doing)
        with self._retrieval(question, {}, state) as (span, note):
            return note((yield from within(set_span_in_context(span), doing)))

    @contextmanager
    def retrieval(self, question: str, k: int) -> Iterator[Callable[[Any], Any]]:
        with (
            self._retrieval(question, {"gen_ai.retrieval.top_k": k}) as (span, note),
            current(set_span_in_context(span)),
        ):
            yield note

    @contextmanager
    def _retrieval(
        self, question: str, known: Attributes, state: State | None = None
    ) -> Iterator[tuple[Span, Callable[[Evidence], Evidence]]]:
        with self._span("retrieval", "", known, state) as span:
            if self._tells(span):
                span.set_attribute("gen_ai.retrieval.query.text", question)
            yield span, partial(self._note, span, perf_counter(), time_ns(), state is None)

    def _note(self, span: Span, began: float, epoch: int, with_stages: bool, evidence: Evidence) -> Evidence:
        """Stages become spans afterwards, so that making them takes nothing from the deadline's tiers."""
        if not span.is_recording():
            return evidence
        span.set_attributes(conventions.of_evidence(evidence))
        if self._content:
            found = [{"id": passage.document, "score": passage.score} for passage in evidence.passages]
            span.set_attribute("gen_ai.retrieval.documents", as_json(found))
        latest: dict[str, Span] = {}
        stages = evidence.timings.intervals if with_stages else ()
        for path, start, end in sorted(stages, key=lambda each: each[1]):
            outer, _, name = path.rpartition("/")
            if outer:
                parent = set_span_in_context(latest.get(outer, span))
                latest[path] = self._tracer.start_span(
                    name, parent, start_time=epoch + int((start - began) * 1e9)
                )
                latest[path].end(epoch + int((end - began) * 1e9))
        return evidence

    @contextmanager
    def _span(
        self,
        operation: str,
        target: str,
        known: Attributes,
        state: State | None = None,
        kind: SpanKind = SpanKind.INTERNAL,
    ) -> Iterator[Span]:
        attributes = {"gen_ai.operation.name": operation, **known}
        span = self._tracer.start_span(f"{operation} {target}".strip(), kind=kind, attributes=attributes)
        try:
            yield span
        except BaseException as error:
            self._end_early(span, error, state)
            raise
        finally:
            span.end()

    def _end_early(self, span: Span, error: BaseException, state: State | None) -> None:
        """That the caller lost interest is no error."""
        called_off = isinstance(error, DeadlineError) and state is not None and state.is_cancelled
        if called_off or not isinstance(error, Exception):
            span.set_attribute("agentkit.stop_reason", "cancelled")
        else:
            self._fail(span, type(error).__name__, str(error))

    def _fail(self, span: Span, kind: str, text: str) -> None:
        span.set_attribute("error.type", kind)
        span.set_status(StatusCode.ERROR, text if self._content else None)  # It may quote what was asked.

    def _tells(self, span: Span) -> bool:
        return self._content and span.is_recording()
